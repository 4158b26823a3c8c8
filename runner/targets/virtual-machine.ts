/** What the targets that boot under a hypervisor share. */
import { createReadStream } from "node:fs";
import { Namespace } from "../../host/namespace.ts";
import { confine, shareBytes, shareCopy, shareFile } from "../../host/sandbox.ts";
import type { Capability } from "../capabilities.ts";
import { addFarTap } from "../firewall/ends.ts";
import { GATE, type Process, type Site } from "../guest/launch.ts";
import { type Drive, deviceName, type Own } from "../hypervisors/hypervisor.ts";
import { type Machine, NETWORK, sharedParameters } from "../machine.ts";
import { VHOST_DEVICE } from "../vhost.ts";
import type { Target } from "./target.ts";

const TAP = { name: NETWORK.tap, mac: NETWORK.hostMac, address: `${NETWORK.host}/${NETWORK.prefixBits}` };

/** What the host sees of any virtual machine, with no help from inside. */
export const SEEN_FROM_OUTSIDE: Capability[] = [
  "answer time",
  "memory in use",
  "least memory",
  "contention",
  "instructions",
];

async function drivesOf({ boot: { ownDisk }, machine: { disk }, image }: Site, own: Own): Promise<Drive[]> {
  if (ownDisk) {
    const file = own(await shareCopy(createReadStream(ownDisk.path)));
    return [{ name: "root", file, format: ownDisk.format, isWritable: true }];
  }
  return image && disk ? [{ name: "root", file: image, format: "raw", part: disk, isWritable: false }] : [];
}

function devicesOf({ networked, accelerator, vhost }: Machine): string[] {
  return [
    ...(networked ? ["/dev/net/tun"] : []),
    ...(accelerator === "kvm" ? ["/dev/kvm"] : []),
    ...(vhost ? [VHOST_DEVICE] : []),
  ];
}

/** `given` is the kernel's whole command line, but for its volumes. */
export async function launchMachine(site: Site, given: string[], own: Own): Promise<Process> {
  const { hypervisor, machine, boot, image } = site;
  // A retransmission would add to a count, and only a slow host would cause it.
  const tap = { ...TAP, slowPeer: machine.counted ? NETWORK.guest : undefined };
  const namespace = site.namespace ?? own(await Namespace.create(machine.networked ? tap : undefined));
  if (machine.routed) await addFarTap(namespace);
  const isImage = !boot.kernel && !boot.ownDisk;
  const ours = boot.head ? own(await shareBytes(boot.head)) : image;
  const kernel = boot.kernel ? own(await shareFile(boot.kernel)) : isImage ? ours : undefined;
  const module = boot.initrd
    ? own(await shareFile(boot.initrd))
    : boot.module && own(await shareBytes(boot.module));
  const [drives, parameters] = [await drivesOf(site, own), [...given]];
  for (const { volume, path, isReadOnly } of (await site.attachVolumes?.(own)) ?? []) {
    const device = deviceName(hypervisor.bus, drives.length);
    parameters.push(`unikiln.volume="/dev/${device}:${path}${isReadOnly ? ":ro" : ""}"`);
    drives.push({ name: device, file: volume.file, format: "raw", isWritable: !isReadOnly, isVolume: true });
  }
  const plan = await hypervisor.plan(
    { machine, parameters, kernel, isImage, module, drives, namespace },
    own,
  );

  const gated = [...GATE, ...plan.command];
  const { confinement } = hypervisor;
  const wrapped =
    confinement === "none"
      ? gated
      : namespace.enter(confine(gated, { devices: devicesOf(machine), keep: confinement.program() }));
  return { ...plan, wrapped, namespace };
}

/** A guest that takes our kernel parameters, and sends the console records of docs/image-format.md. */
export const virtualMachine: Pick<Target, "offers" | "launch" | "isEmulated"> = {
  offers: [...SEEN_FROM_OUTSIDE, "program span", "boot time", "split", "snapshots"],
  launch(site, own) {
    const { machine, boot, hypervisor, holds } = site;
    const parameters = [
      ...sharedParameters(machine),
      ...boot.parameters,
      ...(hypervisor.terminal ? [`unikiln.records=${hypervisor.terminal}`] : []),
      ...(holds ? ["unikiln.hold=1"] : []),
    ];
    return launchMachine(site, parameters, own);
  },
  isEmulated: ({ accelerator }) => accelerator === "tcg",
};
