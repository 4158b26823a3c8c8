// A router's interfaces and routes, as unikiln.yaml gives them.

import { z } from "zod";
import { UnikilnError } from "../errors.ts";
import { contains, type Prefix, parsePrefix } from "./address.ts";

const prefix = z
  .string()
  .refine((text) => text.includes("/") && !!parsePrefix(text), "must be like 10.0.1.1/24 or fd00:1::1/64");
const address = z
  .string()
  .refine((text) => !text.includes("/") && !!parsePrefix(text), "must be an IP address");
const name = z.string().regex(/^(?!lo$)[\w.-]{1,15}$/, "must be a name like eth0");

const Interface = z.strictObject({
  name,
  addresses: z
    .array(prefix)
    .max(8)
    .refine((all) => all.filter((it) => !it.includes(":")).length <= 1, "may hold only one IPv4 address"),
  /** Picks the device. The interfaces without one take the other devices in order. */
  mac: z
    .string()
    .regex(/^([\da-f]{2}:){5}[\da-f]{2}$/i, "must be like 52:54:00:12:34:56")
    .optional(),
  mtu: z.int().min(1280).max(9000).optional(),
  /** It has no device of its own, and takes its parent's frames that have this tag. */
  vlan: z.strictObject({ parent: name, id: z.int().min(1).max(4094) }).optional(),
});

export const Interfaces = z
  .array(Interface)
  .min(2, "must list two or more")
  .max(64)
  .refine((all) => all.filter((it) => !it.vlan).length <= 8, "must have at most 8 that are not VLANs")
  .refine(
    (all) => new Set(all.map((it) => it.name)).size === all.length,
    "must each have a name of their own",
  )
  .refine(
    (all) => all.every((it) => it.addresses.length > 0 || all.some(({ vlan }) => vlan?.parent === it.name)),
    "must each have an address, or be the parent of a VLAN",
  )
  .refine(
    (all) =>
      all.every(
        ({ vlan }, at) => !vlan || all.slice(0, at).some((it) => it.name === vlan.parent && !it.vlan),
      ),
    "must list each VLAN after its parent, which cannot be a VLAN itself",
  )
  .refine((all) => {
    const tags = all.flatMap(({ vlan }) => (vlan ? `${vlan.parent} ${vlan.id}` : []));
    return new Set(tags).size === tags.length && !all.some((it) => it.vlan && it.mac);
  }, "must give each VLAN of a parent an id of its own, and no mac");
export type Interfaces = z.infer<typeof Interfaces>;

export const InterfaceNames = z
  .array(z.string().regex(/^[\w.*-]{1,15}$/, "must be a name like wg0 or veth*"))
  .max(64);

export const Routes = z
  .array(
    z.strictObject({ to: z.union([z.literal("default"), prefix]), via: address, interface: name.optional() }),
  )
  .max(1024);
export type Routes = z.infer<typeof Routes>;

export interface Topology {
  interfaces: Interfaces;
  routes: Routes;
}

/** For a ruleset that comes with no unikiln.yaml. */
export const DEFAULT_INTERFACES: Interfaces = [
  { name: "eth0", addresses: ["10.0.2.15/24", "fd00:2::15/64"] },
  { name: "eth1", addresses: ["10.0.3.15/24", "fd00:3::15/64"] },
];

export interface Route {
  to: Prefix;
  port: number;
  via?: Prefix;
}

export function prefixOf(text: string): Prefix {
  return parsePrefix(text) as Prefix;
}

/** With each interface's own networks, and the longest prefix first. */
export function routeTable({ interfaces, routes }: Topology): Route[] {
  const direct = interfaces.flatMap(({ addresses }, port) =>
    addresses.map((it) => ({ to: prefixOf(it), port })),
  );
  const indirect = routes.map((route): Route => {
    const refuse = (why: string): UnikilnError =>
      new UnikilnError("invalid_config", `The route to ${route.to} via ${route.via} ${why}.`);
    const via = prefixOf(route.via);
    const to = route.to === "default" ? { ...via, value: 0n, bits: 0 } : prefixOf(route.to);
    if (to.family !== via.family) throw refuse("mixes IPv4 and IPv6");
    const named = interfaces.findIndex((it) => it.name === route.interface);
    const port = route.interface ? named : (direct.find((it) => contains(it.to, via))?.port ?? -1);
    if (port < 0)
      throw refuse(route.interface ? "names no interface of the image" : "is on no interface's network");
    return { to, port, via };
  });
  return [...direct, ...indirect].sort((a, b) => b.to.bits - a.to.bits);
}
