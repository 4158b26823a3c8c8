/** Power cuts in a recorded run of syncs.c. Unlike those in kernel/ext4, they test the page cache and the driver too. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { marksIn, withRecording } from "./cuts.ts";
import { workout } from "./workout.ts";

// As in syncs.c.
const [PREALLOCATED, MAPPED, REPLACED] = [5, 6, 8];
const REPLACED_STEP = 3000;

/** What is wrong with a file, of which `synced` bytes were acknowledged. */
function faultOf(way: number, bytes: Buffer, synced: number): string | undefined {
  if (bytes.length < synced) return `has ${bytes.length} of ${synced} bytes`;
  if (way === REPLACED && bytes.length % REPLACED_STEP !== 0) return "is neither the old file nor the new";
  const mayBeBlank = way === PREALLOCATED || way === MAPPED;
  const wrong = bytes.findIndex(
    (byte, at) => byte !== 1 + (((at >> 6) * 7 + way) % 250) && !(byte === 0 && mayBeBlank && at >= synced),
  );
  return wrong < 0 ? undefined : `has ${bytes[wrong]} at ${wrong}, with ${synced} bytes synced`;
}

export async function expectSyncsToSurvive(steps: number, cuts: number, cpus: number): Promise<void> {
  await withRecording(16, async (recording) => {
    await recording.run(await workout(`sync_every_way ${steps}`, recording.volume, cpus), async (guest) =>
      expect(await guest.ended(600), guest.console.text()).toMatchObject({ exitCode: 0 }),
    );
    const marks = marksIn(recording.events());
    expect(marks).toHaveLength(steps);
    for await (const { folder, logEnd } of recording.cuts(cuts, marks[0]?.logEnd ?? 0)) {
      const synced = marks.findLast((mark) => mark.logEnd <= logEnd)?.text.match(/\d+/g) ?? [];
      const faults = synced.map((size, way) =>
        faultOf(way, readFileSync(join(folder, `${way}`)), Number(size)),
      );
      expect(faults, `the cut at ${logEnd}`).toEqual(Array(REPLACED + 1).fill(undefined));
    }
  });
}
