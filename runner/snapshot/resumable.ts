/**
 * Guests whose memory is a file, so that they can be saved and restored. Each is booted in the usual way, on a rig whose
 * hypervisor has been adapted here. So whatever works with a booted guest works with a restored one.
 */
import type { FileHandle } from "node:fs/promises";
import { invalidConfig, UnikilnError } from "../../core/errors.ts";
import { SNAPSHOT_MARK } from "../../core/snapshot.ts";
import type { Rig } from "../boot.ts";
import type { Carried } from "../guest/console.ts";
import { guestFailure, programEnded, throwIfCancelled } from "../guest/failures.ts";
import type { Guest } from "../guest/guest.ts";
import type { Hypervisor, Running } from "../hypervisors/hypervisor.ts";
import type { SnapshotDriver, SnapshotPlan } from "./driver.ts";

/** All of a saved guest but its memory and its disks. */
export interface Saved {
  state: Uint8Array;
  console: Carried;
}

export interface Resumable {
  /** For one guest at a time. */
  rig: Rig;
  /** Ends the guest. Its memory is then in the file. */
  save(guest: Guest): Promise<Saved>;
}

/** Throws, with the remedy, if the hypervisor has no snapshots. */
export function requireSnapshots({ snapshots, name }: Hypervisor): SnapshotDriver {
  if (snapshots) return snapshots;
  throw invalidConfig(`The runner cannot save a guest on ${name}. Use QEMU or Firecracker.`);
}

/** With `saved`, the rig's guests carry on from there, and otherwise they boot. One that has only slept keeps its console. */
export function onMemoryFile(
  rig: Rig,
  file: FileHandle,
  { saved, isWritable }: { saved?: Pick<Saved, "state"> & Partial<Saved>; isWritable: boolean },
): Resumable {
  const driver = requireSnapshots(rig.hypervisor);
  let current: { plan: SnapshotPlan; running: Running } | undefined;

  const plan: Hypervisor["plan"] = async (usual, own) => {
    // The saved memory has a kernel in it already.
    const launch = saved ? { ...usual, kernel: undefined, module: undefined } : usual;
    const memory = { file, isWritable, state: saved?.state };
    const plan = await driver(await rig.hypervisor.plan(launch, own), launch, memory, own);
    function onLaunch(running: Running): Promise<void> {
      current = { plan, running };
      const onResume = saved?.console && running.console.carryOn(saved.console);
      return plan.start(running).then(onResume, (error: Error) => {
        running.console.log(`The guest cannot be restored: ${error.message}`);
        void running.child.kill();
      });
    }
    return { ...plan, onLaunch };
  };

  async function save(guest: Guest): Promise<Saved> {
    if (!current || !isWritable) throw new UnikilnError("internal", "This guest cannot be saved.");
    const state = await current.plan.save(current.running).catch((error: Error) => {
      guest.throwIfStopped();
      const remedy = "Check that the disk has room for its memory.";
      throw guestFailure(guest, "guest_crashed", `The guest cannot be saved: ${error.message}. ${remedy}`);
    });
    await current.running.child.kill();
    await guest.silent();
    throwIfCancelled(rig.signal);
    if (guest.console.ending) throw programEnded(guest, guest.console.ending);
    await file.write(SNAPSHOT_MARK, 0);
    return { state, console: guest.console.carried() };
  }

  return { rig: { ...rig, hypervisor: { ...rig.hypervisor, plan } }, save };
}
