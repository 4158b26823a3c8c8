// The same rules and frames, through our router and through this machine's Linux in a namespace.

import { mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { buildImage } from "../../../builder/index.ts";
import type { HypervisorName } from "../../../core/config.ts";
import type { Topology } from "../../../core/router/topology.ts";
import { type Command, drain, runChecked, startChild } from "../../../host/child.ts";
import { Namespace } from "../../../host/namespace.ts";
import { configure } from "../../../runner/firewall/ends.ts";
import type { Guest } from "../../../runner/guest/guest.ts";
import { withGuest } from "../../../runner/index.ts";
import { compileC, scratchDir } from "../compile.ts";
import { describeFrame, type Frame, GATEWAY_MAC, ROUTER_MACS, SOLICITATIONS } from "./frames.ts";

/** 10.1/16 and fd01::/16 lie behind side 0, and 10.2/16 and fd02::/16 behind side 1, whose MTU is smaller. */
export const TOPOLOGY: Topology = {
  interfaces: [0, 1].map((side) => ({
    name: `eth${side}`,
    addresses: [`10.0.${2 + side}.15/24`, `fd00:${2 + side}::15/64`],
    mtu: side ? 1300 : 1500,
  })),
  routes: [0, 1].flatMap((side) => [
    { to: `10.${1 + side}.0.0/16`, via: `10.0.${2 + side}.9` },
    { to: `fd0${1 + side}::/16`, via: `fd00:${2 + side}::9` },
  ]),
};

const SETTINGS = `cd /proc/sys/net
echo 1 >ipv4/ip_forward; echo 1 >ipv6/conf/all/forwarding
echo 0 >ipv4/icmp_ratemask; echo 0 >ipv6/icmp/ratelimit; echo >ipv6/icmp/ratemask
for device in ipv4/conf/*; do echo 0 >$device/rp_filter; echo 0 >$device/send_redirects; done`;

let wire: Promise<string> | undefined;

/** Sends frames, and gives all that came out. */
export type Send = (frames: Frame[]) => Promise<Frame[]>;
/** Frames, or a script that answers what comes out. */
export type Traffic = Frame[] | ((send: Send) => Promise<void>);

export interface Exchange {
  frame: Frame;
  outcome: string[];
}

async function play(namespace: Namespace, traffic: Traffic): Promise<Exchange[]> {
  wire ??= compileC("wire", [join(import.meta.dirname, "wire.c")], "musl");
  const child = startChild(namespace.enter([await wire]), { stdin: "pipe", timeoutMs: 170_000 });
  const [lines, errors] = [createInterface(child.stdout)[Symbol.asyncIterator](), drain(child.stderr)];
  const exchanges: Exchange[] = [];
  const send: Send = async (frames) => {
    child.stdin?.write(frames.map(([side, bytes]) => `${side} ${bytes.toString("hex")}\n`).join(""));
    const all: Frame[] = [];
    for (const frame of frames) {
      const { value, done } = await lines.next();
      if (done) throw new Error(await errors);
      const out = value
        .split(" ")
        .slice(1)
        .map((it): Frame => [it[0] === "0" ? 0 : 1, Buffer.from(it.slice(2), "hex")]);
      exchanges.push({
        frame,
        outcome: out.map((it) => (it[1][12] === 0x81 ? "tagged" : describeFrame(it))),
      });
      all.push(...out);
    }
    return all;
  };
  try {
    await send(SOLICITATIONS);
    await (Array.isArray(traffic) ? send(traffic) : traffic(send));
    return exchanges.slice(SOLICITATIONS.length);
  } finally {
    await child.kill();
  }
}

export async function routerImage(rules: string, settings: object = {}): Promise<string> {
  const folder = mkdtempSync(join(scratchDir, "router-"));
  writeFileSync(join(folder, "rules"), rules);
  writeFileSync(join(folder, "unikiln.yaml"), JSON.stringify({ rules: "rules", ...TOPOLOGY, ...settings }));
  return (await buildImage({ input: { path: folder }, output: `${folder}.img` })).path;
}

export interface Options {
  hypervisor?: HypervisorName;
  /** Of unikiln.yaml. */
  settings?: object;
  after?(guest: Guest): Promise<unknown>;
}

export async function throughOurs(
  rules: string,
  traffic: Traffic,
  { hypervisor, settings, after }: Options = {},
): Promise<Exchange[]> {
  return withGuest(
    { image: await routerImage(rules, settings), hypervisor, memoryMib: 64 },
    async (guest) => {
      await guest.started();
      await configure(guest.namespace, ["link set tap1 addrgenmode none", "link set tap1 up"]);
      const exchanges = await play(guest.namespace, traffic);
      await after?.(guest);
      return exchanges;
    },
  );
}

/** Each load is a command and what it reads. `listing` is what nftables then holds. */
export async function throughLinux(
  loads: [Command, string][],
  traffic: Traffic,
): Promise<{ exchanges: Exchange[]; listing: string }> {
  const outer = await Namespace.create();
  const inner = await Namespace.create(undefined, outer);
  try {
    const links = ROUTER_MACS.flatMap((mac, side) => [
      `link add tap${side} type veth peer name eth${side} address ${mac} netns ${inner.pid}`,
      `link set tap${side} addrgenmode none`,
      `link set tap${side} up`,
    ]);
    await configure(outer, links);
    await configure(inner, [
      ...TOPOLOGY.interfaces.flatMap(({ name, addresses }) => [
        `link set ${name} up`,
        ...addresses.map((it) => `address add ${it} dev ${name}${it.includes(":") ? " nodad" : ""}`),
      ]),
      ...TOPOLOGY.routes.flatMap(({ to, via }, at) => [
        `route add ${to} via ${via} mtu lock ${TOPOLOGY.interfaces[at >> 1]?.mtu}`,
        `neighbour add ${via} lladdr ${GATEWAY_MAC} dev eth${at >> 1}`,
      ]),
    ]);
    for (const [command, input] of loads) await runChecked(inner.enter(command), { input });
    await runChecked(inner.enter(["/bin/sh", "-c", SETTINGS]));
    const exchanges = await play(outer, traffic);
    return { exchanges, listing: await runChecked(inner.enter(["nft", "list", "ruleset"])) };
  } finally {
    await inner.close();
    await outer.close();
  }
}
