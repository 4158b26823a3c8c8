/** Another system's image, which already holds its program. It gets the same machine, and its address by DHCP. */
import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { open, stat } from "node:fs/promises";
import type { Foreign } from "../../core/config.ts";
import { UnikilnError } from "../../core/errors.ts";
import { dhcpService } from "../companions/dhcp.ts";
import type { DiskFormat } from "../machine.ts";
import type { Startup, Target } from "./target.ts";
import { launchMachine, SEEN_FROM_OUTSIDE, virtualMachine } from "./virtual-machine.ts";

/** `kernel`, `initrd` and `disk` are paths. */
export type ForeignFiles = Foreign;

const QCOW2_MAGIC = "QFI\xfb";
const QCOW2_EXTERNAL_DATA = 4n;

/** It sends no console records, so all that is seen of it is its hypervisor's start and end. */
const STARTUP: Startup = {
  onLaunch(console, atMs) {
    console.start = { atMs, guestBootMs: 0 };
  },
  onExit(console, { exitCode }) {
    if (exitCode === 0) console.ending ??= { atMs: performance.now(), exitCode: 0, signal: 0 };
  },
  // It is asked while it still boots, when packets are lost.
  connectTimeoutMs: (sinceLaunchMs) => Math.ceil(10 + sinceLaunchMs / 50),
  silenceRemedy:
    "The image must boot on this machine type, drive virtio-net, ask DHCP for its address and serve there.",
};

async function sizeOf(path: string): Promise<number> {
  const stats = await stat(path).catch(() => undefined);
  if (stats?.isFile() && stats.size > 0) return stats.size;
  const why = !stats ? "does not exist" : stats.isFile() ? "is empty" : "is not a file";
  throw new UnikilnError(
    "invalid_image",
    `${path} ${why}. Give the kernel, initrd or disk that the system boots from.`,
  );
}

/** A qcow2 file can name other files of this machine, which the hypervisor would open. */
async function formatOf(path: string): Promise<DiskFormat> {
  const file = await open(path);
  const { buffer } = await file.read(Buffer.alloc(80), 0, 80, 0).finally(() => file.close());
  if (buffer.toString("latin1", 0, 4) !== QCOW2_MAGIC) return "raw";
  const hasDataFile =
    buffer.readUInt32BE(4) >= 3 && (buffer.readBigUInt64BE(72) & QCOW2_EXTERNAL_DATA) !== 0n;
  if (buffer.readBigUInt64BE(8) === 0n && !hasDataFile) return "qcow2";
  throw new UnikilnError(
    "invalid_image",
    "The disk refers to another file. Make it whole with `qemu-img convert`.",
  );
}

async function digestOf(paths: string[]): Promise<string> {
  const hash = createHash("sha256");
  for (const path of paths) for await (const chunk of createReadStream(path)) hash.update(chunk);
  return hash.digest("hex").slice(0, 12);
}

export async function foreignTarget({
  name,
  kernel,
  initrd,
  disk,
  parameters,
}: ForeignFiles): Promise<Target> {
  const paths = [kernel, initrd, disk].filter((path) => path !== undefined);
  const sizes = await Promise.all(paths.map(sizeOf));
  const ownDisk = disk === undefined ? undefined : { path: disk, format: await formatOf(disk) };
  return {
    ...virtualMachine,
    offers: SEEN_FROM_OUTSIDE,
    startup: STARTUP,
    async launch(site, own) {
      const process = await launchMachine(site, site.boot.parameters, own);
      return { ...process, services: site.machine.networked ? [await dhcpService(process.namespace)] : [] };
    },
    boot: async () => ({ kernel, initrd, ownDisk, parameters: parameters ? [parameters] : [] }),
    leastMemoryMib: () => 2,
    sizeBytes: async () => sizes.reduce((sum, size) => sum + size, 0),
    versions: async () => ({ [`${name} image`]: await digestOf(paths) }),
  };
}
