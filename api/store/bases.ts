/** Finds the build that a new one should be compared with. */
import { sql } from "kysely";
import { type BaseQuery, differingConditions, type FoundBase } from "../../core/history.ts";
import type { Project } from "../accounts/projects.ts";
import type { Context } from "../context.ts";
import type { Database } from "../database/tables.ts";
import { storedText } from "../database/text.ts";
import { getBuild } from "./builds.ts";
import { ancestorsOf } from "./commits.ts";
import { buildConditionsOf } from "./conditions.ts";
import { fingerprintsOf } from "./secret-env.ts";

const BUILDS_CONSIDERED = 100;

function usableBuilds(db: Database, project: Project, name: string) {
  return db
    .selectFrom("builds")
    .innerJoin("jobs", "jobs.id", "builds.id")
    .select(["builds.id", "settings", "secret_fingerprints"])
    .where("jobs.project_id", "=", project.id)
    .where("name", "=", storedText(name))
    .where("is_base", "=", false)
    .where("state", "in", ["queued", "running", "succeeded"])
    .limit(BUILDS_CONSIDERED);
}

type Builds = ReturnType<typeof usableBuilds>;

/** A pull request's build may be of its merge with another branch, so a commit's own build comes first. */
function ofCommits(builds: Builds, commits: string[]) {
  const wanted = sql<{ prefix: string; place: number }>`
    (select * from unnest(${commits}::text[]) with ordinality as list(prefix, place))`.as("wanted");
  // These operators use the index, as `like` would with a constant.
  const hasPrefix = sql<boolean>`commit ~>=~ prefix and commit ~<~ (prefix || 'g')`;
  return builds
    .innerJoin(wanted, (join) => join.on(hasPrefix))
    .orderBy("place")
    .orderBy(sql`pull_request is not null`)
    .orderBy("submitted_at", "desc")
    .execute();
}

function ofBranch(builds: Builds, { name, notAfter, before }: NonNullable<BaseQuery["branch"]>) {
  let found = builds
    .innerJoin("build_order", "build_order.id", "builds.id")
    .leftJoin("commits", (join) =>
      join.onRef("commits.project_id", "=", "jobs.project_id").onRef("hash", "=", "commit"),
    )
    .where("branch", "=", storedText(name))
    // A fork may call its branch `main` too.
    .where("pull_request", "is", null);
  if (notAfter) found = found.where(sql<boolean>`(committed_at > ${new Date(notAfter)}) is not true`);
  if (before) {
    const place = sql`(select ordered_at from commits where project_id = jobs.project_id and hash = ${before})`;
    found = found.where(
      sql<boolean>`(build_order.ordered_at >= ${place} or ${before} = any(ancestors)) is not true`,
    );
  }
  return found.orderBy("sort_key", "desc").execute();
}

export async function findBase({ db, key }: Context, project: Project, query: BaseQuery): Promise<FoundBase> {
  const { name, settings = {}, secretEnv, commits, branch } = query;
  const builds = usableBuilds(db, project, name);
  let found = await ofCommits(builds, commits);
  if (found.length === 0) found = await ofCommits(builds, await ancestorsOf(db, project.id, commits));
  const isAncestor = found.length > 0;
  if (!isAncestor && branch) found = await ofBranch(builds, branch);

  // One commit may be submitted under one name with several sets of arguments or variables.
  const own = buildConditionsOf({ settings, secretFingerprints: fingerprintsOf(key, project.id, secretEnv) });
  const candidates = found.map(({ id, settings, secret_fingerprints }) => ({
    id,
    differences: differingConditions(
      own,
      buildConditionsOf({ settings, secretFingerprints: secret_fingerprints ?? {} }),
    ),
  }));
  const best = candidates.find(({ differences }) => differences.length === 0) ?? candidates[0];
  return {
    build: best ? await getBuild(db, project, best.id) : null,
    isAncestor,
    differences: best?.differences ?? [],
  };
}
