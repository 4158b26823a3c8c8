/** The image of random.c, limits.c and syncs.c, and ways to boot it with a volume at /data. */
import { join } from "node:path";
import { expect } from "vitest";
import type { GuestOptions } from "../../../runner/index.ts";
import { withGuest } from "../../../runner/index.ts";
import { compileC, imageOf, sourceDir, sourcesIn } from "../compile.ts";
import { run, TARGETS } from "../run.ts";
import { expectClean, newVolume, untilPrinted } from "./drives.ts";

let program: Promise<string> | undefined;

/** `words` are a role and its arguments. */
export async function workout(words: string, volume: string, cpus = 1): Promise<GuestOptions> {
  const own = ["random.c", "limits.c", "syncs.c"].map((name) => join(sourceDir, "volumes", name));
  program ??= compileC("workout", [...sourcesIn("harness"), ...own], "glibc");
  const image = await imageOf(await program, { settings: { args: `+${words}`.split(" "), cpus } });
  return { image, volumes: [{ source: volume, path: "/data" }], memoryMib: 160 };
}

export async function outputOf(options: GuestOptions): Promise<string> {
  const { status, stdout, console } = await run(options);
  expect({ status, console }).toMatchObject({ status: 0 });
  return stdout;
}

/**
 * Both kernels do the same random operations, sync, and lose their power. Each then replays the other's journal. All
 * that they print must be the same.
 */
export async function compareWithLinux(
  seed: number,
  steps: number,
  makeVolume = () => newVolume(64),
): Promise<void> {
  const transcripts: string[] = [];
  for (const [writer, reader] of [TARGETS, TARGETS.toReversed()]) {
    const volume = await makeVolume();
    const options = { ...(await workout(`random_operations ${seed} ${steps} stay`, volume)), target: writer };
    const transcript = await withGuest(options, async (guest) => {
      await untilPrinted(guest, /^tree \w+\n/m);
      return (guest.console.text().match(/^(\d+|tree) \w+$/gm) ?? []).join("\n");
    });
    const replayed = await outputOf({ ...(await workout("digest_of_data", volume)), target: reader });
    expect(`${transcript}\n`, `${reader} after ${writer}`).toContain(replayed);
    await expectClean(volume);
    transcripts.push(transcript);
  }
  expect(transcripts[0]?.split("\n")).toHaveLength(steps / 100 + 1);
  expect(transcripts[0]).toBe(transcripts[1]);
}
