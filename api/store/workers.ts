/** Workers' keys. Only a key's hash is stored. */
import { UnikilnError } from "../../core/errors.ts";
import type { JobKind } from "../../core/jobs.ts";
import { hashOf, newCredential } from "../accounts/keys.ts";
import { NOW } from "../database/connect.ts";
import type { Database, WorkerRow } from "../database/tables.ts";
import { enrolledWorkers } from "./offers.ts";

export interface WorkerIdentity {
  name: string;
  kind: JobKind;
  /** Workers that name the same machine share its processors. */
  machine: string;
}

/** Returns a new key. The worker's former key stops working, and the leases held with it expire. */
export function enrolWorker(db: Database, identity: WorkerIdentity): Promise<string> {
  return db.transaction().execute(async (tx) => {
    // Until it reports, it is taken to offer what it did, so that no run is refused while it restarts.
    const former = await enrolledWorkers(tx)
      .select("hypervisors")
      .where(({ and }) => and(identity))
      .executeTakeFirst();
    await revokeWorker(tx, identity);
    const key = newCredential("ukw");
    await tx
      .insertInto("workers")
      .values({ ...identity, ...former, key_sha256: hashOf(key) })
      .execute();
    return key;
  });
}

/** False if there was no such worker. */
export async function revokeWorker(
  db: Database,
  { name, machine }: Omit<WorkerIdentity, "kind">,
): Promise<boolean> {
  const { numUpdatedRows } = await db
    .updateTable("workers")
    .set({ revoked_at: NOW })
    .where("name", "=", name)
    .where("machine", "=", machine)
    .where("revoked_at", "is", null)
    .executeTakeFirstOrThrow();
  return numUpdatedRows > 0n;
}

export async function isKeyOf(db: Database, identity: WorkerIdentity, key: string): Promise<boolean> {
  const matching = enrolledWorkers(db).where(({ and }) => and({ ...identity, key_sha256: hashOf(key) }));
  return (await matching.select("id").execute()).length > 0;
}

export async function authenticateWorker(db: Database, authorization = ""): Promise<WorkerRow> {
  const worker = await db
    .selectFrom("workers")
    .selectAll()
    .where("key_sha256", "=", hashOf(authorization.replace(/^Bearer /i, "")))
    .where("revoked_at", "is", null)
    .executeTakeFirst();
  if (worker) return worker;
  throw new UnikilnError(
    "unauthorized",
    "This route is for workers, and the key is missing, wrong or revoked. `unikiln admin enrol` makes one.",
  );
}
