/** What a hypervisor that can save and restore a guest must offer. */
import type { FileHandle } from "node:fs/promises";
import type { Launch, Own, Plan, Running } from "../hypervisors/hypervisor.ts";

/** Descriptors of a hypervisor that has a memory file. They come after those of any drive. */
export const SNAPSHOT_FD = { memory: 60, state: 61, library: 62 } as const;

/** Where a guest's memory is, and what it is to start from. */
export interface MemoryFile {
  /** The memory is at its start. */
  file: FileHandle;
  /** Whether the guest may be saved to it. Otherwise the file never changes, and its guests share its pages. */
  isWritable: boolean;
  /** The saved processors and devices. Without them the guest boots. */
  state?: Uint8Array;
}

export interface SnapshotPlan extends Plan {
  /** Called just before the hypervisor is let go. Resolves once a saved guest runs again. */
  start(running: Running): Promise<void>;
  /** Stops the guest for good, leaves its memory in the file, and gives its other state. */
  save(running: Running): Promise<Uint8Array>;
}

/** Turns the hypervisor's usual plan into one with a memory file. */
export type SnapshotDriver = (
  plan: Plan,
  launch: Launch,
  memory: MemoryFile,
  own: Own,
) => Promise<SnapshotPlan>;

/** The runner's path to a file in the private /dev/shm of a confined hypervisor. */
export function outsidePath({ child }: Running, path: string): string {
  return `/proc/${child.pid}/root${path}`;
}
