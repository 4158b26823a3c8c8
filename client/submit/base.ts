/** Finds the build that `--against` means: that of the merge base, or else of its nearest ancestor that has one. */

import { type Build, type BuildQuery, Commit, type NewBuild, type Revision } from "../../core/api.ts";
import { type BaseQuery, conditionLabel, MAX_BASE_COMMITS } from "../../core/history.ts";
import { describeBuild, shortCommit } from "../../core/summary.ts";
import type { Client } from "../index.ts";
import type { Ci } from "./ci.ts";
import { ancestorsOf, git, isShallow, readCommit } from "./git.ts";

export interface Base {
  build?: Build;
  /** Why there is none, or how it differs from what was asked for. */
  warnings: string[];
}

export interface Search {
  client: Client;
  against: string;
  build: NewBuild & { name: string; revision: Revision };
  /** Whether the user chose the name. Otherwise it is only a file's, which may change from commit to commit. */
  isNamed: boolean;
  ci: Ci;
}

type Scope = Pick<BaseQuery, "commits" | "branch">;

/** Where the commit in hand leaves `against`. In a shallow clone, only the CI may know. */
async function mergeBase(
  { against, build: { revision }, ci }: Search,
  tip: string,
): Promise<string | undefined> {
  for (const ref of [`origin/${against}`, against]) {
    const commit = await git("merge-base", "--end-of-options", ref, tip);
    if (commit) return commit;
  }
  const branch = against.replace(/^origin\//, "");
  if (!revision.pullRequest) return revision.branch === branch ? revision.commit : undefined;
  if (ci.target?.branch && ci.target.branch !== branch) return undefined;
  const [target, merged] = (await readCommit("HEAD"))?.parents ?? [];
  return merged && merged === revision.commit ? target : ci.target?.commit;
}

async function scopeOf(search: Search): Promise<Scope> {
  const {
    against,
    build: { revision },
    ci,
  } = search;
  // A pull request's checkout is its merge with the target branch, which is then what was built.
  const tip = revision.pullRequest ? "HEAD" : (revision.commit ?? "HEAD");
  const fork = await mergeBase(search, tip);
  const isOwn = fork !== undefined && fork === revision.commit;
  // Outside CI, what is submitted may be an uncommitted change to its commit.
  const nearest = fork && !(isOwn && ci.job) ? [fork] : [];
  const known = fork === undefined ? undefined : await readCommit(fork);
  const commits = [...nearest, ...(known ? await ancestorsOf(known.hash, MAX_BASE_COMMITS - 1) : [])];
  if (known && !(await isShallow())) return { commits };
  const notAfter = (known ?? (await readCommit(tip)))?.committedAt;
  return {
    commits,
    branch: { name: against.replace(/^origin\//, ""), notAfter, before: isOwn ? fork : undefined },
  };
}

async function findIn({ client, build: own }: Search, scope: Scope, name = own.name): Promise<Base> {
  const { settings, secretEnv } = own;
  const { build, isAncestor, differences } = await client.history.findBase({
    name,
    settings,
    secretEnv,
    ...scope,
  });
  if (!build) return { warnings: [] };
  const [wanted] = scope.commits;
  const base = describeBuild(build);
  const warnings = [
    !isAncestor &&
      `git does not have the whole history here (is the clone shallow?), so the newest earlier build of ${scope.branch?.name} stands in: ${base}.`,
    isAncestor &&
      wanted &&
      !build.revision.commit?.startsWith(wanted) &&
      `${shortCommit(wanted)} has no build, so its nearest ancestor that has one stands in: ${base}. A difference may come from a commit between them.`,
    name !== own.name && `The base is called "${name}", and this build "${own.name}". --name sets that.`,
    differences.length > 0 &&
      `The base has other ${differences.map(conditionLabel).join(" and ")} than this build.`,
  ];
  return { build, warnings: warnings.filter((warning) => typeof warning === "string") };
}

/** Where a commit or branch has builds of one program alone, that is taken to be this one, under an earlier name. */
async function findRenamed(search: Search, scope: Scope): Promise<Base> {
  const [commit] = scope.commits;
  const filters: Partial<BuildQuery>[] = [
    ...(commit ? [{ commit }] : []),
    ...(scope.branch ? [{ branch: scope.branch.name }] : []),
  ];
  for (const filter of search.isNamed ? [] : filters) {
    const { items } = await search.client.listBuilds({ ...filter, limit: 100 });
    const [name, ...others] = new Set(items.map((build) => build.name));
    if (name !== undefined && others.length === 0) return findIn(search, scope, name);
  }
  return { warnings: [] };
}

export async function findBase(search: Search): Promise<Base> {
  const { against, build } = search;
  const asCommit = Commit.safeParse(against).data;
  const named = asCommit ? await findIn(search, { commits: [asCommit] }) : undefined;
  if (asCommit && named?.build?.revision.commit?.startsWith(asCommit)) return named;

  const scope = await scopeOf(search);
  const attempts = [
    () => findIn(search, scope),
    async () => named,
    async () => (asCommit ? findRenamed(search, { commits: [asCommit] }) : undefined),
    () => findRenamed(search, scope),
  ];
  for (const attempt of attempts) {
    const base = await attempt();
    if (base?.build) return base;
  }
  return {
    warnings: [
      `No ancestor of this commit in ${against} has a build of "${build.name}", so this one is compared with Linux instead. Submit the base branch on each push.`,
    ],
  };
}
