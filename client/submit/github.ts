/** Reports to GitHub Actions: the job's summary, its warnings, and the comment on the pull request. */
import { appendFile } from "node:fs/promises";
import { escapeWorkflowMessage } from "../../core/escape.ts";
import { FORMATS, statusLine } from "../gate/formats.ts";
import { EXIT, type Outcome } from "../gate/judge.ts";
import { note } from "../terminal.ts";
import { keepComment } from "./comment.ts";

function warn(message: string): void {
  note(`::warning title=Unikiln::${escapeWorkflowMessage(message)}`);
}

/** Each `subject` has a comment of its own. A comment that cannot be made does not fail the job. */
export async function reportToGitHub(
  env: NodeJS.ProcessEnv,
  outcome: Outcome,
  subject: string,
  pullRequest?: number,
): Promise<void> {
  const markdown = FORMATS.markdown(outcome);
  if (env.GITHUB_STEP_SUMMARY) await appendFile(env.GITHUB_STEP_SUMMARY, `${markdown}\n`);
  const { status, warnings } = outcome.gate;
  // GitHub shows a green tick for any job that exits 0.
  if (status !== "passed" && EXIT[status] === 0) warn(statusLine(outcome.gate));
  for (const warning of warnings) warn(warning);

  const { GITHUB_TOKEN: token, GITHUB_API_URL: apiUrl, GITHUB_REPOSITORY: repository } = env;
  if (!pullRequest || !token || !apiUrl || !repository || status === "skipped") return;
  const step = JSON.stringify([env.GITHUB_WORKFLOW, env.GITHUB_JOB, env.GITHUB_ACTION]);
  const origin = { subject, step, runId: Number(env.GITHUB_RUN_ID) || 0 };
  await keepComment({ apiUrl, repository, number: pullRequest, token }, origin, markdown).catch(
    (error: Error) => warn(`No comment was made (${error.message}). The job needs "pull-requests: write".`),
  );
}
