/** What the CI's environment, or else git, says about the commit in hand. */
import { readFileSync } from "node:fs";
import { Commit, type Revision } from "../../core/api.ts";
import { git } from "./git.ts";

type Variables = NodeJS.ProcessEnv;

export interface Ci {
  revision: Revision;
  /** The branch that a pull request is to be merged into, and the commit of it that the change is based on. */
  target?: { branch?: string; commit?: string };
  /** The change comes from where the CI withholds its secrets. */
  isFork?: boolean;
  /** The same for every retry of one job, and different for every other job. */
  job?: string;
}

interface GitHubEvent {
  pull_request?: {
    number: number;
    base?: { ref: string };
    head: { sha: string; ref: string; repo: { full_name: string } | null };
  };
}

const commitIn = (text: string | undefined): string | undefined => Commit.safeParse(text).data;
const numberIn = (text: string | undefined): number | undefined => Number(text) || undefined;

function gitHub(env: Variables): Ci {
  const event: GitHubEvent = env.GITHUB_EVENT_PATH
    ? JSON.parse(readFileSync(env.GITHUB_EVENT_PATH, "utf8"))
    : {};
  const pull = event.pull_request;
  return {
    revision: {
      // For a pull request, GITHUB_SHA is a merge that no branch has.
      commit: commitIn(pull?.head.sha ?? env.GITHUB_SHA),
      branch: pull?.head.ref ?? (env.GITHUB_HEAD_REF || env.GITHUB_REF_NAME),
      pullRequest: pull?.number,
    },
    target: { branch: pull?.base?.ref },
    isFork:
      pull && (pull.head.repo?.full_name !== env.GITHUB_REPOSITORY || env.GITHUB_ACTOR === "dependabot[bot]"),
    job: env.GITHUB_RUN_ID && `${env.GITHUB_RUN_ID} ${env.GITHUB_JOB}`,
  };
}

function gitLab(env: Variables): Ci {
  return {
    revision: {
      commit: commitIn(env.CI_MERGE_REQUEST_SOURCE_BRANCH_SHA || env.CI_COMMIT_SHA),
      branch: env.CI_MERGE_REQUEST_SOURCE_BRANCH_NAME || env.CI_COMMIT_REF_NAME,
      pullRequest: numberIn(env.CI_MERGE_REQUEST_IID),
    },
    target: {
      branch: env.CI_MERGE_REQUEST_TARGET_BRANCH_NAME,
      commit: commitIn(env.CI_MERGE_REQUEST_TARGET_BRANCH_SHA || env.CI_MERGE_REQUEST_DIFF_BASE_SHA),
    },
    isFork: env.CI_MERGE_REQUEST_SOURCE_PROJECT_ID !== env.CI_MERGE_REQUEST_PROJECT_ID,
    job: env.CI_PIPELINE_ID && `${env.CI_PIPELINE_ID} ${env.CI_JOB_NAME}`,
  };
}

/** Jenkins, CircleCI and Buildkite. */
function other(env: Variables): Ci {
  return {
    revision: {
      commit: commitIn(env.GIT_COMMIT || env.CIRCLE_SHA1 || env.BUILDKITE_COMMIT),
      branch: env.CHANGE_BRANCH || env.BRANCH_NAME || env.CIRCLE_BRANCH || env.BUILDKITE_BRANCH,
      pullRequest: numberIn(env.CHANGE_ID || env.CIRCLE_PR_NUMBER || env.BUILDKITE_PULL_REQUEST),
    },
    target: { branch: env.CHANGE_TARGET || env.BUILDKITE_PULL_REQUEST_BASE_BRANCH },
    isFork: Boolean(env.CHANGE_FORK || env.CIRCLE_PR_NUMBER),
    job: env.BUILD_TAG || env.CIRCLE_WORKFLOW_WORKSPACE_ID || env.BUILDKITE_BUILD_ID,
  };
}

export async function readCi(env: Variables): Promise<Ci> {
  const ci = (
    env.GITHUB_ACTIONS || env.GITHUB_SHA ? gitHub : env.GITLAB_CI || env.CI_COMMIT_SHA ? gitLab : other
  )(env);
  const { commit, branch, pullRequest } = ci.revision;
  return {
    ...ci,
    revision: {
      commit: commit ?? commitIn(await git("rev-parse", "HEAD")),
      branch: branch || (await git("branch", "--show-current")),
      pullRequest,
    },
  };
}
