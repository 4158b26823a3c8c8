/** What the operator does to the workers of a running service. */
import { readFile, rename, writeFile } from "node:fs/promises";
import { listWorkers, setDraining } from "../api/store/queue.ts";
import { enrolWorker, isKeyOf, revokeWorker } from "../api/store/workers.ts";
import { pause } from "../client/http.ts";
import { UnikilnError } from "../core/errors.ts";
import { unikilnHome } from "../host/paths.ts";
import { inRunningService } from "./up/running.ts";
import { KINDS, type WorkerName } from "./up/workers.ts";

/** Returns a new key, and revokes the worker's former one. */
export function enrol(name: WorkerName, machine: string): Promise<string> {
  return inRunningService(unikilnHome(), (db) => enrolWorker(db, { name, kind: KINDS[name], machine }));
}

/** Safe to repeat: a file that holds the worker's current key is left alone. */
export function enrolInto(name: WorkerName, machine: string, path: string): Promise<void> {
  const identity = { name, kind: KINDS[name], machine };
  return inRunningService(unikilnHome(), async (db) => {
    if (await isKeyOf(db, identity, (await readFile(path, "utf8").catch(() => "")).trim())) return;
    // Made first, so that a path that cannot be written revokes nothing.
    await writeFile(`${path}.new`, "", { mode: 0o600 });
    await writeFile(`${path}.new`, await enrolWorker(db, identity), { flush: true });
    await rename(`${path}.new`, path);
  });
}

export async function revoke(name: WorkerName, machine: string): Promise<void> {
  if (await inRunningService(unikilnHome(), (db) => revokeWorker(db, { name, machine }))) return;
  throw new UnikilnError(
    "not_found",
    `No ${name} is enrolled on ${machine}. The Queue page lists the workers.`,
  );
}

/** Calls `onDraining` once no job can start, and resolves when those in hand have ended. */
export function drain(onDraining: () => void): Promise<void> {
  return inRunningService(unikilnHome(), async (db) => {
    await setDraining(db, true);
    onDraining();
    while ((await listWorkers(db)).some(({ busy }) => busy)) await pause(1000);
  });
}

export async function resume(): Promise<void> {
  await inRunningService(unikilnHome(), (db) => setDraining(db, false));
}
