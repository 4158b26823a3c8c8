// The unikernel on volumes. e2fsck judges each afterwards.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { runChecked, runChild } from "../../../host/child.ts";
import { requireTool } from "../../../host/tools.ts";
import { withVolume } from "../../../runner/volumes/volume.ts";
import { compileC, imageOf, newPath, sourceDir, sourcesIn } from "../compile.ts";
import { expectClean, expectSuccessOnSlowDisk, failingAt, newVolume, withFilteredGuest } from "./drives.ts";
import { expectSyncsToSurvive } from "./syncs.ts";
import { compareWithLinux, outputOf, workout } from "./workout.ts";

test("random operations agree with Linux's, and each kernel replays the other's journal", () =>
  compareWithLinux(1, 1000));

test("data may be three times as large as memory, on PCI", async () => {
  const volume = await newVolume(128);
  await outputOf({ ...(await workout("larger_than_memory", volume)), memoryMib: 32, hypervisor: "qemu-q35" });
  await expectClean(volume);
});

test("a full volume gives ENOSPC when statfs said that it would, and keeps what it took", async () => {
  const volume = await newVolume(16);
  await outputOf(await workout("fill_up", volume, 2));
  await expectClean(volume);
});

test("what was synced in any way survives power cuts", () => expectSyncsToSurvive(60, 30, 1));

test.for([
  ["O_DIRECT gives the right bytes while other threads write and fork", "share_pages_with_disk"],
  ["SEEK_DATA and SEEK_HOLE find a file's holes", "find_holes"],
] as const)("%s", async ([, role]) => {
  const volume = await newVolume(16);
  await outputOf(await workout(role, volume));
  await expectClean(volume);
});

test("a thread that waits for data, metadata or a commit holds up no other", async () => {
  const [volume, tree] = [await newVolume(16), newPath("folders")];
  for (let name = 0; name < 10; name++) mkdirSync(`${tree}/${name}`, { recursive: true });
  await withVolume(volume, "write", (it) => it.tool(["put", `${tree}/.`, "/"]));
  await expectSuccessOnSlowDisk(await workout("wait_alone", volume));
});

test("a block that cannot be written gives EIO, harms no other file, and fails the run", async () => {
  const [volume, file] = [await newVolume(16), newPath("bad")];
  writeFileSync(file, "old");
  await withVolume(volume, "write", (it) => it.tool(["put", file, "/"]));
  const block = Number(await runChecked([requireTool("debugfs"), "-R", "bmap bad 0", volume]));
  await withFilteredGuest(await workout("meet_bad_block", volume), failingAt(block * 8), async (guest) => {
    expect(await guest.ended(100)).toMatchObject({ exitCode: 1 });
    expect(guest.console.text()).toMatch(/survived\n.*could not be written/s);
  });
  await expectClean(volume);
  await withVolume(volume, "read", (it) => it.tool(["get", "/good", file]));
  expect(readFileSync(file, "utf8")).toBe("before and after");
});

test("on plain QEMU a volume is found by its label, and one that is damaged is refused and untouched", async () => {
  const sources = [...sourcesIn("harness"), `${sourceDir}/volumes/random.c`];
  const image = await imageOf(await compileC("random", sources, "glibc"), {
    settings: { volumeSupport: true },
  });
  const [other, volume] = [await newVolume(8), newPath("plain")];
  await runChecked([requireTool("mke2fs"), "-q", "-t", "ext4", "-L", "db", volume, "32M"]);
  async function boot(label: string): Promise<string> {
    const drives = [other, volume].flatMap((path, index) => [
      ...[
        "-drive",
        `file=${path},format=raw,if=none,id=d${index}`,
        "-device",
        `virtio-blk-device,drive=d${index}`,
      ],
    ]);
    const machine = "-M microvm -cpu max -m 64 -nographic -no-reboot -nic none".split(" ");
    const line = `ip=off unikiln.volume=${label}:/data -- +random_operations 1 100`;
    const command = [
      requireTool("qemu-system-x86_64"),
      ...machine,
      ...drives,
      "-kernel",
      image,
      "-append",
      line,
    ];
    return (await runChild(command, { timeoutMs: 100_000 })).stdout;
  }
  expect(await boot("db")).toMatch(/^tree \w+/m);
  await expectClean(volume);
  expect(await boot("absent")).toContain("The volume absent for /data is on none of the machine's disks.");

  const damaged = readFileSync(volume).fill(0xff, 2048, 2052);
  writeFileSync(volume, damaged);
  expect(await boot("db")).toContain("The volume db for /data is damaged (a group descriptor)");
  expect(readFileSync(volume).equals(damaged)).toBe(true);
});
