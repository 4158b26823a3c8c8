// How a snapshot's file is told from any other. runner/snapshot/file.ts has the rest of its format.

/**
 * A snapshot begins with the guest's memory, whose first bytes are replaced by these. A PC keeps real-mode interrupt
 * vectors there, which no running guest uses. Our kernel takes them as the sign that it has been restored.
 */
export const SNAPSHOT_MARK = "UNIKSNAP";

export function isSnapshotHead(head: Uint8Array): boolean {
  return new TextDecoder().decode(head.subarray(0, SNAPSHOT_MARK.length)) === SNAPSHOT_MARK;
}
