/** Reports to GitHub Actions: the job's summary, and one comment on the pull request that each push rewrites. */
import { createHash } from "node:crypto";
import { appendFile } from "node:fs/promises";
import { note } from "../terminal.ts";
import { FORMATS, statusLine } from "./formats.ts";
import { EXIT, type Outcome } from "./gate.ts";
import { escapeWorkflowMessage } from "../../core/escape.ts";

type Variables = NodeJS.ProcessEnv;

const PER_PAGE = 100;
const TIMEOUT_MS = 30_000;

interface Comment {
  id: number;
  body?: string;
  user: { type: string } | null;
}

async function call<Reply>(env: Variables, method: string, path: string, body?: string): Promise<Reply> {
  const response = await fetch(`${env.GITHUB_API_URL}/repos/${env.GITHUB_REPOSITORY}/issues/${path}`, {
    method,
    headers: {
      authorization: `Bearer ${env.GITHUB_TOKEN}`,
      accept: "application/vnd.github+json",
      "content-type": "application/json",
    },
    body: body && JSON.stringify({ body }),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  if (!response.ok) throw new Error(`GitHub answered ${response.status}`);
  return response.json();
}

async function comment(
  env: Variables,
  pullRequest: number,
  subject: string,
  markdown: string,
): Promise<void> {
  const marker = `<!-- unikiln ${createHash("sha256").update(subject).digest("hex").slice(0, 16)} -->`;
  const body = `${marker}\n${markdown}`;
  for (let page = 1; ; page++) {
    const comments = await call<Comment[]>(
      env,
      "GET",
      `${pullRequest}/comments?per_page=${PER_PAGE}&page=${page}`,
    );
    // A person can paste the marker too.
    const ours = comments.find((it) => it.user?.type === "Bot" && it.body?.startsWith(marker));
    if (ours) return call(env, "PATCH", `comments/${ours.id}`, body);
    if (comments.length < PER_PAGE) return call(env, "POST", `${pullRequest}/comments`, body);
  }
}

/** Each `subject` has a comment of its own. A comment that cannot be made does not fail the job. */
export async function reportToGitHub(
  env: Variables,
  outcome: Outcome,
  subject: string,
  pullRequest?: number,
): Promise<void> {
  const markdown = FORMATS.markdown(outcome);
  if (env.GITHUB_STEP_SUMMARY) await appendFile(env.GITHUB_STEP_SUMMARY, `${markdown}\n`);
  const { status, warnings } = outcome.gate;
  // GitHub shows a green tick for any job that exits 0.
  const isUnjudged = status !== "passed" && EXIT[status] === 0;
  for (const warning of isUnjudged ? [statusLine(outcome.gate), ...warnings] : warnings) {
    note(`::warning title=Unikiln::${escapeWorkflowMessage(warning)}`);
  }
  if (!pullRequest || !env.GITHUB_TOKEN || !env.GITHUB_API_URL || status === "skipped") return;
  await comment(env, pullRequest, subject, markdown).catch((error: Error) =>
    note(
      `::warning title=Unikiln::No comment was made (${error.message}). The job needs "pull-requests: write".`,
    ),
  );
}
