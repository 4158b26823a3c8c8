import { isDeepStrictEqual } from "node:util";
import { sql } from "kysely";
import { jsonArrayFrom } from "kysely/helpers/postgres";
import {
  type Build,
  type BuildQuery,
  type CatalogEntry,
  hasEnded,
  type NewBuild,
  type Page,
} from "../../core/api.ts";
import { UnikilnError } from "../../core/errors.ts";
import type { Project } from "../accounts/projects.ts";
import type { Context } from "../context.ts";
import type { Database, Tx } from "../database/tables.ts";
import { storedJson, storedText } from "../database/text.ts";
import { recordCommit } from "./commits.ts";
import { cancel, createJob, lockJob, noSuch, type Origin } from "./jobs.ts";
import { openSecretEnv, sealSecretEnv } from "./secret-env.ts";
import { uploadName } from "./uploads.ts";
import { type JobSelection, jobFields, jobsOf, type Numbered, paged, revisionOf, toPage } from "./views.ts";

function catalogName(catalog: CatalogEntry[], name: string): string {
  const names = catalog.map((entry) => entry.name);
  if (names.includes(name)) return name;
  throw new UnikilnError(
    "not_found",
    `The catalog has no entry ${JSON.stringify(name)}. Choose one of: ${names.join(", ")}.`,
  );
}

export async function createBuild(
  tx: Tx,
  origin: Origin,
  { catalog, key }: Pick<Context, "catalog" | "key">,
  request: NewBuild,
): Promise<string> {
  const { project } = origin;
  const earlier = request.repeats === undefined ? undefined : await getBuild(tx, project, request.repeats);
  const { input, name, files = [], settings = {}, revision = earlier?.revision ?? {}, lineage } = request;
  if (earlier && !isDeepStrictEqual(earlier.input, input))
    throw new UnikilnError("invalid_request", "That build had another input. Leave `repeats` out.");
  if (lineage && !revision.commit)
    throw new UnikilnError("invalid_request", "A `lineage` is that of a commit. Give `revision.commit` too.");
  const inherited = earlier && !request.secretEnv ? await openSecretEnv(tx, key, project.id, earlier.id) : {};
  // A variable that the repeat states in the clear replaces the secret one.
  const isKept = ([variable]: [string, string]): boolean =>
    settings.env?.[variable] === earlier?.settings.env?.[variable];
  const secretEnv = request.secretEnv ?? Object.fromEntries(Object.entries(inherited).filter(isKept));
  const inputName =
    "upload" in input
      ? await uploadName(tx, project, input.upload)
      : "catalog" in input
        ? catalogName(catalog, input.catalog)
        : input.reference;
  for (const file of files) await uploadName(tx, project, file.upload);

  const id = await createJob(tx, origin, "build", "queued");
  const source = "upload" in input ? { upload_id: input.upload } : input;
  await tx
    .insertInto("builds")
    .values({
      id,
      name: storedText(name ?? inputName),
      ...source,
      settings: storedJson(settings),
      commit: revision.commit,
      branch: revision.branch && storedText(revision.branch),
      pull_request: revision.pullRequest,
      submitted_at: earlier && tx.selectFrom("builds").select("submitted_at").where("id", "=", earlier.id),
      ...sealSecretEnv(key, project.id, secretEnv),
    })
    .execute();
  if (revision.commit) await recordCommit(tx, project.id, revision.commit, lineage);
  const rows = files.map(({ upload, path }, position) => ({
    build_id: id,
    position,
    upload_id: upload,
    path: storedText(path),
  }));
  if (rows.length > 0) await tx.insertInto("build_files").values(rows).execute();
  return id;
}

/** Queues the same build again, for a run to be compared with. Lists leave the copy out. */
export async function copyAsBase(
  tx: Tx,
  origin: Origin,
  context: Pick<Context, "catalog" | "key">,
  id: string,
): Promise<string> {
  const { input, name, files, settings } = await getBuild(tx, origin.project, id);
  const copy = await createBuild(tx, origin, context, { input, name, files, settings, repeats: id });
  await tx.updateTable("builds").set({ is_base: true }).where("id", "=", copy).execute();
  return copy;
}

/** The ids of the builds that a list's filters let through. Undefined if there are no filters. */
export function filteredBuilds(db: Database, { name, search, branch, commit }: BuildQuery) {
  if (!name && !search && !branch && !commit) return undefined;
  let builds = db.selectFrom("builds").select("builds.id");
  if (name) builds = builds.where("name", "=", storedText(name));
  if (search) builds = builds.where(sql<boolean>`strpos(lower(name), lower(${storedText(search)})) > 0`);
  if (branch) builds = builds.where("branch", "=", storedText(branch));
  if (commit) builds = builds.where("commit", "like", `${commit}%`);
  return builds;
}

async function readBuilds(project: Project, jobs: JobSelection): Promise<Numbered<Build>[]> {
  const rows = await jobs
    .innerJoin("builds", "builds.id", "jobs.id")
    .innerJoin("build_order", "build_order.id", "builds.id")
    .leftJoin("blobs", "blobs.sha256", "builds.image_sha256")
    .select(["builds.name", "upload_id", "catalog", "settings", "blobs.sha256", "blobs.size"])
    .select(["reference", "details", "commit", "branch", "pull_request", "secret_fingerprints", "sort_key"])
    .select((build) =>
      jsonArrayFrom(
        build
          .selectFrom("build_files")
          .select(["build_files.upload_id as upload", "path"])
          .whereRef("build_id", "=", "builds.id")
          .orderBy("position"),
      ).as("files"),
    )
    .execute();
  return rows.map(({ sha256, size, ...row }) => ({
    number: row.number,
    item: {
      ...jobFields(row),
      project: project.name,
      name: row.name,
      input: row.upload_id
        ? { upload: row.upload_id }
        : row.reference
          ? { reference: row.reference }
          : { catalog: String(row.catalog) },
      files: row.files,
      settings: row.settings,
      secretFingerprints: row.secret_fingerprints ?? {},
      order: row.sort_key,
      revision: revisionOf(row),
      image: row.state === "succeeded" && sha256 && size !== null ? { size, sha256 } : null,
      details: row.details ?? undefined,
    },
  }));
}

export async function findBuilds(db: Database, project: Project, ids: string[]): Promise<Build[]> {
  if (ids.length === 0) return [];
  const rows = await readBuilds(project, jobsOf(db, project, "build").where("jobs.id", "in", ids));
  return rows.map((row) => row.item);
}

export async function getBuild(db: Database, project: Project, id: string): Promise<Build> {
  const [build] = await findBuilds(db, project, [id]);
  if (!build) throw noSuch("build", id);
  return build;
}

export async function listBuilds(db: Database, project: Project, query: BuildQuery): Promise<Page<Build>> {
  const builds = filteredBuilds(db, query) ?? db.selectFrom("builds").select("builds.id");
  const jobs = jobsOf(db, project, "build").where("jobs.id", "in", builds.where("is_base", "=", false));
  return toPage(await readBuilds(project, paged(jobs, query)), query.limit);
}

export function cancelBuild(db: Database, project: Project, id: string): Promise<void> {
  return db.transaction().execute(async (tx) => cancel(tx, await lockJob(tx, project, "build", id)));
}

export function requireImage({ image, state, error }: Build): NonNullable<Build["image"]> {
  if (image) return image;
  const advice = error?.message ?? (hasEnded(state) ? "Make a new build." : "Ask again once it has ended.");
  throw new UnikilnError("conflict", `This build has no image: its state is ${state}. ${advice}`);
}
