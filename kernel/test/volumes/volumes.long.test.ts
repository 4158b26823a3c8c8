// More seeds against Linux, more cuts, and the roles' own claims checked on Linux.
import { test } from "vitest";
import { runChecked } from "../../../host/child.ts";
import { requireTool } from "../../../host/tools.ts";
import { newPath } from "../compile.ts";
import { expectClean, expectSuccessOnSlowDisk, newVolume } from "./drives.ts";
import { expectSyncsToSurvive } from "./syncs.ts";
import { compareWithLinux, outputOf, workout } from "./workout.ts";

const timeout = 900_000;

/** At this size it has blocks of 1 KiB. */
async function defaultVolume(): Promise<string> {
  const path = newPath("volume");
  await runChecked([requireTool("mke2fs"), "-q", "-t", "ext4", path, "64M"]);
  return path;
}

test.for([2, 3, 4])("seed %i agrees with Linux", { timeout }, (seed) => compareWithLinux(seed, 5000));
test.for([5, 6])("seed %i agrees with Linux on mke2fs's default", { timeout }, (seed) =>
  compareWithLinux(seed, 5000, defaultVolume),
);

test.for([1, 2])("what was synced in any way survives 250 cuts, on %i vCPUs", { timeout }, (cpus) =>
  expectSyncsToSurvive(300, 250, cpus),
);

test("120 threads that wait for the disk hold up no other", { timeout }, async () =>
  expectSuccessOnSlowDisk(await workout("wait_in_crowd", await newVolume(16))),
);

test.for([
  ["larger_than_memory", "unikernel", 2, 32],
  ["larger_than_memory", "linux", 1, 100],
  ["more_files_than_memory", "unikernel", 1, 16],
  ["fill_up", "linux", 1, 160],
  ["share_pages_with_disk", "unikernel", 2, 160],
  ["share_pages_with_disk", "linux", 1, 160],
  ["find_holes", "linux", 1, 160],
] as const)("%s on %s with %i vCPUs", { timeout }, async ([role, target, cpus, memoryMib]) => {
  const volume = await newVolume(role === "more_files_than_memory" ? 512 : 128);
  await outputOf({ ...(await workout(role, volume, cpus)), target, memoryMib });
  await expectClean(volume);
});
