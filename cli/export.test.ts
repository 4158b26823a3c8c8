// Exported disks under QEMU alone, as docs/hypervisors.md boots them. The network is QEMU's own, with its DHCP.
import { execFileSync } from "node:child_process";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { FIRST_EXTRA_FD, runChecked, runChild, startChild } from "../host/child.ts";
import { Namespace } from "../host/namespace.ts";
import { cliPath } from "../host/paths.ts";
import { folder, imageOf, program } from "../runner/test/fixtures.ts";

const UEFI = ["-bios", "/usr/share/ovmf/OVMF.fd"];
const LEGACY = "virtio-net-pci,disable-modern=on,disable-legacy=off,rx_queue_size=1024";
const MODERN = "virtio-net-pci,disable-legacy=on";
let image: string;

beforeAll(async () => {
  // This takes the image past the memory that UEFI keeps at 8 MiB.
  writeFileSync(join(folder, "filler"), Buffer.alloc(9 << 20, 1));
  image = await imageOf({ path: program("stopping") }, {}, [
    { host: join(folder, "filler"), guest: "/filler" },
  ]);
});

async function exported(format, ...flags) {
  const path = join(folder, `disk.${format}`);
  await runChecked([cliPath, "export", image, "--format", format, "-o", path, ...flags]);
  return path;
}

/** Presses the power button once the program has spoken. Returns all that it said. */
async function bootAndStop(flags, device) {
  const namespace = await Namespace.create();
  const command = [
    [
      "qemu-system-x86_64",
      "-cpu",
      "max",
      "-m",
      "128",
      "-nodefaults",
      "-display",
      "none",
      "-no-reboot",
      ...flags,
    ],
    ["-serial", "stdio", "-chardev", `socket,id=monitor,fd=${FIRST_EXTRA_FD}`, "-mon", "monitor"],
    ["-netdev", "user,id=net", "-device", `${device},netdev=net`],
  ].flat();
  const qemu = startChild(namespace.enter(command), { extra: ["pipe"], timeoutMs: 90_000 });
  let output = "";
  for (const stream of [qemu.stdout, qemu.stderr])
    stream.on("data", (chunk) => {
      const hadSpoken = / at \S+\n/.test(output);
      output += chunk;
      if (!hadSpoken && / at \S+\n/.test(output)) qemu.pipe(FIRST_EXTRA_FD).write("system_powerdown\n");
    });
  const { exitCode } = await qemu.exited.finally(() => namespace.close());
  expect(exitCode, output).toBe(0);
  return output;
}

test.each([
  ["BIOS", "raw", "modern", ["-machine", "q35"], MODERN],
  ["BIOS", "qcow2", "legacy", ["-machine", "pc"], LEGACY],
  ["UEFI", "qcow2", "modern", ["-machine", "q35", ...UEFI], MODERN],
  ["UEFI", "raw", "legacy", ["-machine", "pc", ...UEFI], LEGACY],
])(
  "%s boots a %s disk with %s virtio, and the power button ends it",
  async (_, format, __, machine, device) => {
    const disk = await exported(format, "--parameter", "env.GREETING=good $day; #1");
    const drive = ["-drive", `file=${disk},format=${format},if=virtio,readonly=on`];
    expect(await bootAndStop([...machine, ...drive], `${device},romfile=`)).toContain(
      "good $day; #1 at 10.0.2.15\nsignal 15\n",
    );
  },
);

test("a root is paged from its virtio disk, which may hold more than the guest's memory", async () => {
  writeFileSync(join(folder, "large"), Buffer.alloc(24 << 20, 1));
  const files = [{ host: join(folder, "large"), guest: "/large" }];
  const [large, disk] = [await imageOf({ path: program("stopping") }, {}, files), join(folder, "large.raw")];
  await runChecked([cliPath, "export", large, "-o", disk]);
  const drive = (path, bus) => ["-drive", `file=${path},format=raw,if=${bus},snapshot=on`];
  const boot = (...flags) => bootAndStop(["-machine", "pc", ...flags], `${MODERN},romfile=`);
  expect(await boot("-m", "16", ...drive(disk, "virtio"))).toContain("signal 15\n");
  // Another image's disk is not taken for its own.
  const other = ["-boot", "c", ...drive(await exported("raw"), "virtio")];
  expect(await boot("-m", "16", ...drive(disk, "ide"), ...other)).toContain(
    "neither in memory nor on the first",
  );
});

test("microvm has a power button too", async () => {
  const flags = ["-machine", "microvm", "-kernel", image, "-append", "ip=10.0.2.9::10.0.2.2:255.255.255.0"];
  expect(await bootAndStop(flags, "virtio-net-device")).toMatch(/^time \d+\nup at 10.0.2.9\nsignal 15\n$/);
});

test("qcow2 is sound, and holds the raw disk", async () => {
  const [raw, qcow2] = [await exported("raw"), await exported("qcow2")];
  expect(await runChecked(["qemu-img", "check", qcow2])).toContain("No errors");
  expect(await runChecked(["qemu-img", "compare", "-f", "raw", raw, qcow2])).toContain("identical");
});

test("an appliance has a descriptor and a sound VMDK, which boots from IDE and finds its vmxnet3", async () => {
  const [raw, vmdk, ova] = [await exported("raw"), await exported("vmdk"), await exported("ova")];
  expect(await runChecked(["qemu-img", "compare", "-f", "raw", "-F", "vmdk", raw, vmdk])).toContain(
    "identical",
  );
  const bytes = readFileSync(vmdk);
  expect(readFileSync(ova).toString("latin1", 257, 265)).toBe("ustar\x0000");
  expect(await runChecked(["tar", "-xvf", ova, "-C", folder])).toBe("unikiln.ovf\ndisk.vmdk\n");
  expect(readFileSync(vmdk).equals(bytes)).toBe(true);
  const descriptor = readFileSync(join(folder, "unikiln.ovf"), "utf8");
  for (const fact of [`ovf:size="${bytes.length}"`, `ovf:capacity="${statSync(raw).size}"`, ">VmxNet3<"])
    expect(descriptor).toContain(fact);
  const flags = ["-machine", "pc", "-drive", `file=${vmdk},format=vmdk,if=ide,snapshot=on`];
  expect(await bootAndStop(flags, "vmxnet3,romfile=")).toContain("up at 10.0.2.15\nsignal 15\n");
});

test("Google Cloud's archive is GNU tar with a disk.raw of whole GiB, which boots from virtio-scsi", async () => {
  const archive = await exported("gce");
  const head = execFileSync("sh", ["-c", 'gzip -dc "$0" | head -c 512', archive]);
  expect(head.toString("latin1", 257, 265)).toBe("ustar  \0");
  expect(await runChecked(["tar", "-xzvf", archive, "-C", folder])).toBe("disk.raw\n");
  const disk = join(folder, "disk.raw");
  expect(statSync(disk).size).toBe(1 << 30);
  const drive = ["-drive", `file=${disk},format=raw,if=none,id=disk`, "-device", "virtio-scsi-pci"];
  const flags = ["-machine", "pc", ...drive, "-device", "scsi-hd,drive=disk"];
  expect(await bootAndStop(flags, LEGACY)).toContain("up at 10.0.2.15\nsignal 15\n");
});

test("an executable for Solo5 has its two notes, and lies in whole pages from 1 MiB on", async () => {
  const path = join(folder, "hello.hvt");
  await runChecked([cliPath, "export", await imageOf({ catalog: "hello" }), "--format=solo5", "-o", path]);
  const listing = await runChecked(["readelf", "--wide", "--segments", "--notes", path]);
  expect(listing.match(/^\s+Solo5\s+0x\w+/gm)?.map((it) => Number(it.split(/\s+/)[2]))).toEqual([16, 116]);
  let end = 1 << 20;
  for (const [, address, bytes] of listing.matchAll(/LOAD +\w+ (\w+) \w+ \w+ (\w+)/g)) {
    expect([Number(address), Number(bytes) % 4096]).toEqual([end, 0]);
    end += Number(bytes);
  }
  expect(Number(/Entry point (\w+)/.exec(listing)?.[1])).toSatisfy((entry) => entry > 1 << 20 && entry < end);
});

test("bad input is refused, and the output keeps what it held", async () => {
  const output = join(folder, "kept");
  writeFileSync(output, "before");
  for (const [args, words] of [
    [[program("stopping"), "-o", output], "not a Unikiln image"],
    [[image, "-o", output, "--format", "vhd"], "raw, qcow2, gce, vmdk, ova"],
    [[image, "-o", output, "--parameter", "env.A=it's"], "a quote"],
    [[image, "-o", output, "--format", "solo5"], "This needs the network kernel"],
    [[image, "-o", output, "--format", "solo5", "--parameter", "ip=off"], "after the file"],
    [[image, "-o", image], "would overwrite"],
  ]) {
    const { exitCode, stderr } = await runChild([cliPath, "export", ...args]);
    expect([exitCode, stderr]).toEqual([1, expect.stringContaining(words)]);
  }
  expect(readFileSync(output, "utf8")).toBe("before");
});
