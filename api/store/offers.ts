/** What workers can serve, and what becomes of a job that none of them can. */
import { sql } from "kysely";
import { HypervisorName } from "../../core/config.ts";
import { UnikilnError } from "../../core/errors.ts";
import { type JobKind, PRESENCE_SECONDS, type WorkerProfile } from "../../core/jobs.ts";
import { NOW, secondsFromNow } from "../database/connect.ts";
import type { Database, WorkerRow } from "../database/tables.ts";
import { storedText } from "../database/text.ts";
import { lockedJobs } from "./jobs.ts";
import { appendLog } from "./logs.ts";

/** What a build needs, and every builder offers. */
const NOTHING = "";
const REMARKS_AT_ONCE = 100;

/** Whether a row of `workers` has been heard from lately. */
export const IS_PRESENT = sql<boolean>`coalesce(seen_at > ${secondsFromNow(-6 * PRESENCE_SECONDS)}, false)`;

export const enrolledWorkers = (db: Database) => db.selectFrom("workers").where("revoked_at", "is", null);

/** The values of `jobs.needs` that the worker serves. */
export function offersOf(worker: { kind: JobKind; hypervisors: string[] }): string[] {
  return worker.kind === "build" ? [NOTHING] : worker.hypervisors;
}

export async function saveProfile(db: Database, worker: WorkerRow, profile: WorkerProfile): Promise<void> {
  await db
    .updateTable("workers")
    .set({
      hypervisors: worker.kind === "run" ? inOrder(profile.hypervisors) : [],
      accelerator: profile.accelerator,
      hardware: storedText(profile.hardware),
      seen_at: NOW,
    })
    .where("id", "=", worker.id)
    .execute();
}

function inOrder(names: string[]): HypervisorName[] {
  return HypervisorName.options.filter((name) => names.includes(name));
}

async function presentOffers(db: Database): Promise<string[]> {
  return (await enrolledWorkers(db).select(["kind", "hypervisors"]).where(IS_PRESENT).execute()).flatMap(
    offersOf,
  );
}

/** Those of the runners that have been heard from in the last minute. */
export async function listOfferedHypervisors(db: Database): Promise<HypervisorName[]> {
  return inOrder(await presentOffers(db));
}

/** A runner that is away counts, since it may come back. */
export async function listEnrolledHypervisors(db: Database): Promise<HypervisorName[]> {
  const runners = await enrolledWorkers(db).select("hypervisors").execute();
  return inOrder(runners.flatMap(({ hypervisors }) => hypervisors));
}

/** A service that no runner has joined yet refuses none. */
export async function requireOffered(db: Database, hypervisor: HypervisorName): Promise<void> {
  const offered = await listEnrolledHypervisors(db);
  if (offered.length === 0 || offered.includes(hypervisor)) return;
  throw new UnikilnError(
    "invalid_request",
    `No runner of this service offers ${hypervisor}. Choose from ${offered.join(", ")}, or have one enrolled that does.`,
  );
}

export const describeNeed = (needs: string): string =>
  needs === NOTHING ? "a builder" : `a runner that offers ${needs}`;

/** The values of `jobs.needs` that no worker is there to serve. */
export async function unmetNeeds(db: Database): Promise<string[]> {
  const offers = await presentOffers(db);
  return [NOTHING, ...HypervisorName.options].filter((needs) => !offers.includes(needs));
}

/** Says once, in its log, why a job that has been queued for that long goes on waiting. */
export function remarkOnUnserved(db: Database, afterSeconds: number): Promise<void> {
  return db.transaction().execute(async (tx) => {
    const unmet = await unmetNeeds(tx);
    if (unmet.length === 0) return;
    const jobs = await lockedJobs(tx)
      .where("state", "=", "queued")
      .where("unserved", "=", false)
      .where("needs", "in", unmet)
      .where("queued_at", "<", secondsFromNow(-afterSeconds))
      .limit(REMARKS_AT_ONCE)
      .skipLocked()
      .execute();
    for (const { id, kind, needs } of jobs) {
      await tx.updateTable("jobs").set({ unserved: true }).where("id", "=", id).execute();
      await appendLog(tx, id, [
        `This ${kind} waits for ${describeNeed(needs)}, and none is connected. Have one started, or cancel it.`,
      ]);
    }
  });
}
