/** A matrix is one build's runs on several hypervisors. It lasts as long as the build, whatever becomes of the runs. */
import type { Matrix, RunOverrides } from "../../core/api.ts";
import { UnikilnError } from "../../core/errors.ts";
import { matrixOf } from "../../core/matrix.ts";
import type { Project } from "../accounts/projects.ts";
import type { Context } from "../context.ts";
import type { Database, Tx } from "../database/tables.ts";
import { getBuild } from "./builds.ts";
import { lockJob, noSuch, type Origin } from "./jobs.ts";
import { listOfferedHypervisors } from "./offers.ts";
import { createRun, runsOfMatrix } from "./runs.ts";

export async function createMatrix(
  tx: Tx,
  origin: Origin,
  context: Context,
  { build, settings }: { build: string; settings?: RunOverrides },
): Promise<string> {
  await lockJob(tx, origin.project, "build", build);
  const hypervisors = matrixOf(await listOfferedHypervisors(tx));
  if (hypervisors.length === 0)
    throw new UnikilnError("conflict", "No runner is connected. Start one, then try again.");
  const { id } = await tx
    .insertInto("matrices")
    .values({ build_id: build, hypervisors })
    .returning("id")
    .executeTakeFirstOrThrow();
  for (const hypervisor of hypervisors) {
    const run = await createRun(tx, origin, context, { build, settings: { ...settings, hypervisor } });
    await tx.updateTable("runs").set({ matrix_id: id }).where("id", "=", run).execute();
  }
  return id;
}

export async function getMatrix(db: Database, project: Project, id: string): Promise<Matrix> {
  const { build_id, hypervisors } = await db
    .selectFrom("matrices")
    .selectAll()
    .where("id", "=", id)
    .executeTakeFirstOrThrow(() => noSuch("matrix", id));
  const build = await getBuild(db, project, build_id);
  return { id, build, hypervisors, runs: await runsOfMatrix(db, project, id) };
}
