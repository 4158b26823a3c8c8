/** Finds the build that `--against` means. */
import type { Client } from "../../client/index.ts";
import { type Build, type BuildQuery, Commit, type Revision } from "../../core/api.ts";
import { git } from "./ci.ts";

export interface Base {
  build?: Build;
  /** Why there is none, or how it differs from what was asked for. */
  warnings: string[];
}

interface Search {
  client: Client;
  against: string;
  /** The new build's. */
  name: string;
  revision: Revision;
  isCi: boolean;
}

/** The newest of this name. Where there is none, and the builds are all of one program, that was renamed. */
async function newest({ client, name }: Search, filter: Partial<BuildQuery>): Promise<Base> {
  const list = async (more: Partial<BuildQuery>): Promise<Build[]> => {
    const { items } = await client.listBuilds({ ...filter, ...more, limit: 100 });
    // A fork may call its branch `main` too.
    return items.filter(
      ({ state, revision }) =>
        ["queued", "running", "succeeded"].includes(state) && !(filter.branch && revision.pullRequest),
    );
  };
  const [named] = await list({ name });
  if (named) return { build: named, warnings: [] };
  const [first, ...rest] = await list({});
  if (!first || rest.some((build) => build.name !== first.name)) return { warnings: [] };
  return {
    build: first,
    warnings: [`The base is called "${first.name}", and this build "${name}". --name sets that.`],
  };
}

/** The commits whose build will do, the best first. */
async function mergeBases({ against, revision, isCi }: Search): Promise<string[]> {
  const head = revision.commit ?? "HEAD";
  // A pull request's checkout is its merge with the target branch, which is then what was built.
  const tip = revision.pullRequest ? "HEAD" : head;
  for (const ref of [`origin/${against}`, against]) {
    const commit = await git("merge-base", "--end-of-options", ref, tip);
    if (!commit) continue;
    if (!commit.startsWith(head)) return [commit];
    // The commit in hand is its own merge base. Outside CI, what is submitted may be an uncommitted change to it.
    const parent = await git("rev-parse", "--verify", "--quiet", `${commit}^`);
    return [...(isCi ? [] : [commit]), ...(parent ? [parent] : [])];
  }
  return [];
}

export async function findBase(search: Search): Promise<Base> {
  const { against } = search;
  const missing = (what: string): Base => ({
    warnings: [
      `${what} has no build in this project, so this one is compared with Linux instead. Submit the base branch on each push.`,
    ],
  });

  const asCommit = Commit.safeParse(against).data;
  const exact = asCommit ? await newest(search, { commit: asCommit }) : undefined;
  if (exact?.build) return exact;

  const commits = await mergeBases(search);
  for (const commit of commits) {
    const base = await newest(search, { commit });
    if (base.build) return base;
  }
  if (commits[0]) return missing(`The merge base with ${against}, ${commits[0].slice(0, 12)},`);

  const { build, warnings } = await newest(search, { branch: against });
  if (!build) return missing(against);
  return {
    build,
    warnings: [
      ...warnings,
      `git knows no merge base here (is the clone shallow?), so the newest build of ${against} stands in.`,
    ],
  };
}
