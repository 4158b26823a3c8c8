// Rings at work on files: Debian's fio checks what it writes through io_uring and AIO, and a slow disk holds up nothing.

import { join } from "node:path";
import { expect, test } from "vitest";
import { runImage } from "../../runner/index.ts";
import { compileC, imageOf, newPath, sourceDir, sourcesIn } from "./compile.ts";
import { debianRoot, shellImage } from "./debian.ts";
import { expectClean, expectSuccessOnSlowDisk, newVolume } from "./volumes/drives.ts";

/** Each is one job. The jobs run one after another. */
const JOBS = [
  "--ioengine=io_uring",
  "--ioengine=io_uring --direct=1 --fixedbufs --registerfiles --bsrange=4k-64k",
  "--ioengine=io_uring --direct=1 --sqthread_poll --nonvectored=0 --numjobs=2",
  "--ioengine=io_uring --bsrange=512-20k --fdatasync=64 --force_async=2",
  "--ioengine=libaio --fsync=64",
  "--ioengine=libaio --direct=1 --userspace_reap --iodepth_batch_complete_min=0 --numjobs=2",
];
const SHARED =
  "--directory=/data --size=4M --rw=randwrite --iodepth=48 --verify=crc32c --verify_fatal=1 --unlink=1";
const COMMAND = `mkdir -p /data && fio --minimal ${SHARED} ${JOBS.map((job, at) => `--name=job${at} --stonewall ${job}`).join(" ")}`;

test.for([
  ["in memory", 1],
  ["in memory", 2],
  ["on a volume", 1],
  ["on a volume", 2],
] as const)("fio verifies both engines %s, with %i vCPUs", { timeout: 600_000 }, async ([place, cpus]) => {
  const volume = place === "on a volume" ? await newVolume(64) : undefined;
  const outcome = await runImage({
    image: await shellImage(newPath("image"), await debianRoot("io"), { settings: { cpus } }),
    env: { COMMAND },
    volumes: volume ? [{ source: volume, path: "/data" }] : [],
    timeoutSeconds: 500,
  });
  expect(outcome.status, outcome.console).toBe(0);
  // A line gives a job's name, its group, its error, and the KiB that it read to verify.
  const lines = [...outcome.console.matchAll(/;job\d;\d+;(\d+);(\d+);/g)];
  expect(lines.map(([, error, read]) => [Number(error), Number(read) > 4000])).toEqual(
    Array(8).fill([0, true]),
  );
  if (volume) await expectClean(volume);
});

test("a read from a slow disk holds up none of its thread's other requests", {
  timeout: 300_000,
}, async () => {
  const sources = [...sourcesIn("harness"), join(sourceDir, "programs", "slow_disk.c")];
  const image = await imageOf(await compileC("slow", sources, "glibc"), {
    settings: { args: ["+overtake_the_disk"] },
  });
  const options = { image, volumes: [{ source: await newVolume(16), path: "/data" }] };
  await expectSuccessOnSlowDisk(options);
});
