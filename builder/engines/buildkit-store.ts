// The folder in which the engine keeps one owner's steps. Its files belong to the sandbox's users, so only
// scripts inside the sandbox touch it. It is /work there, and one build at a time holds its lock.

import { existsSync } from "node:fs";
import { Sandbox } from "../sandbox/index.ts";
import { type Limits, readLimits } from "../sandbox/limits.ts";

const REMOVAL_TIMEOUT_MS = 600_000;

export const STORE = "/work/buildkit";

/** What is kept may take half of the disk limit, which leaves the next build the other half. */
export function cacheBytes({ diskMib }: Limits): number {
  return diskMib * 2 ** 19;
}

export const LOCK = `
exec 9>lock
flock -n 9 || { echo "Waiting for another build to end." >&2; flock 9; }`;

/** The store is moved before it is deleted, so that an interruption never leaves a part of it. */
export const DISCARD = `rm -f ${STORE}.seal; [ ! -e ${STORE} ] || mv ${STORE} "$(mktemp -d discarded.XXXXXX)"`;

/** Deletes all but the store and its lock. A killed build may still be writing: the next sweep takes what it leaves. */
export const SWEEP =
  "find . -mindepth 1 -maxdepth 1 ! -name lock ! -name 'buildkit*' -exec rm -rf {} + 2>/dev/null || :";

/** A build that was killed has not shrunk the store itself. */
export async function tidyAfterKill(sandbox: Sandbox, limits: Limits): Promise<void> {
  const isSmall = `[ "$(du -skx ${STORE} | cut -f1)" -lt ${cacheBytes(limits) / 1024} ]`;
  await sandbox.shell(`exec 9>lock; flock -n 9 || exit 0; ${isSmall} || { ${DISCARD}; }; ${SWEEP}`);
}

/** Empties the folder, once no build is using it. */
export async function emptyStore(folder: string): Promise<void> {
  if (!existsSync(`${folder}/lock`)) return;
  const sandbox = await Sandbox.create(folder, readLimits(), AbortSignal.timeout(REMOVAL_TIMEOUT_MS));
  await sandbox.shell(`${LOCK}\n${DISCARD}\n${SWEEP}`).finally(() => sandbox.close());
}
