/** Samples of restored guests. Each has a snapshot of its own, from a fresh boot, which is gone when the sample ends. */
import { statfs } from "node:fs/promises";
import { targetLabel } from "../../core/summary.ts";
import { cacheHome } from "../../host/environment.ts";
import { refusal } from "../checks.ts";
import type { Guest } from "../guest/guest.ts";
import type { Entrant } from "../lineup.ts";
import { MIB } from "../machine.ts";
import type { Sampler, Slot } from "../sampler.ts";
import type { Measurement, Workload } from "../suites/suite.ts";
import { namelessMemory } from "./memory.ts";
import { onMemoryFile, requireSnapshots } from "./resumable.ts";
import { withHeldVolumes } from "./volumes.ts";

const IN_MEMORY = "/dev/shm";

/** Throws, with the remedy, unless the program is a server and every target can be saved. */
export function checkSnapshots(entrants: Entrant[], { endpoint }: Workload): void {
  if (!endpoint)
    throw refusal(
      "This program runs to an end, and only a server is saved and restored.",
      "Use the boot suite.",
    );
  for (const { name, target, rig } of entrants) {
    requireSnapshots(rig.hypervisor);
    if (!target.offers.includes("snapshots"))
      throw refusal(`The target ${targetLabel(name)} cannot be saved and restored.`, "Leave it out.");
  }
}

/** A container's /dev/shm is small. The choice goes by its size, so that it is the same for every sample. */
async function folderFor(memoryMib: number): Promise<string> {
  const { blocks, bsize } = await statfs(IN_MEMORY);
  return blocks * bsize >= 2 * memoryMib * MIB ? IN_MEMORY : cacheHome();
}

export function sampleRestored(
  sampler: Sampler,
  slot: Slot,
  ready: (guest: Guest) => Promise<void>,
  measure: (guest: Guest) => Promise<Measurement>,
): Promise<Measurement> {
  const entrant = sampler.entrant(slot.target);
  return withHeldVolumes(entrant.rig, async (held) => {
    const file = await namelessMemory(await folderFor(held.machine.memoryMib), held);
    try {
      const { rig, save } = onMemoryFile(held, file, { isWritable: true });
      const saved = await sampler.boot({ ...entrant, rig }, {}, async (guest) => {
        await ready(guest);
        await guest.idle();
        return save(guest);
      });
      // Write-back would compete with the restored guest.
      await file.datasync();
      const restored = onMemoryFile(held, file, { saved, isWritable: false });
      return await sampler.sampleOn({ ...entrant, rig: restored.rig }, slot, measure);
    } finally {
      await file.close();
    }
  });
}
