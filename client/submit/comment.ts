/**
 * Keeps one comment on a pull request for each thing that is measured. A comment opens with a hidden marker, which says
 * what it is about and which job wrote it. GitHub cannot write on a condition, so a job reads the comments again after
 * writing, and mends what a parallel job did meanwhile.
 */
import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

export interface PullRequest {
  apiUrl: string;
  repository: string;
  number: number;
  token: string;
}

export interface Origin {
  /** What was measured. It is hashed, but must hold no secret that could be guessed. */
  subject: string;
  /** The workflow's step. It stays the same when the input is renamed. */
  step: string;
  /** GitHub's id of the workflow run, which is greater for a later push. */
  runId: number;
}

interface Comment {
  id: number;
  body?: string;
  user: { login: string; type: string } | null;
}

/** One of our comments. Those of version 0.1.0 name no step. */
type Marked = Omit<Origin, "step"> & { id: number; step?: string };

const MARKER = /^<!-- unikiln (\w{16})(?: (\w{16}) (\d+))? -->/;
const PER_PAGE = 100;
const TIMEOUT_MS = 30_000;
/** GitHub refuses a comment of over 65,536 characters. */
const MAX_LENGTH = 65_000;
/** Longer than a parallel job takes from reading the comments to writing one. */
const SETTLE_MS = 2000;
const MAX_ROUNDS = 5;

const digest = (text: string): string => createHash("sha256").update(text).digest("hex").slice(0, 16);

class Thread {
  constructor(private readonly pull: PullRequest) {}

  #send(method: string, path: string, body?: string): Promise<Response> {
    return fetch(`${this.pull.apiUrl}${path}`, {
      method,
      headers: {
        authorization: `Bearer ${this.pull.token}`,
        accept: "application/vnd.github+json",
        "content-type": "application/json",
      },
      body: body && JSON.stringify({ body }),
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
  }

  /** A comment that has gone is no failure: another job or a person deleted it. */
  async #call(method: string, path: string, body?: string): Promise<string> {
    const response = await this.#send(method, `/repos/${this.pull.repository}/issues/${path}`, body);
    const isGone = response.status === 404 && path.startsWith("comments/");
    if (!response.ok && !isGone) throw new Error(`GitHub answered ${response.status}`);
    return response.text();
  }

  /** The login behind a personal token. A workflow's or an app's token has none, and writes as a bot. */
  async login(): Promise<string | undefined> {
    const response = await this.#send("GET", "/user");
    const text = await response.text();
    return response.ok ? JSON.parse(text).login : undefined;
  }

  /** The latest push's first, and then the oldest first, so that every job picks the same one to keep. */
  async listOurs(login: string | undefined): Promise<Marked[]> {
    const ours = new Map<number, Marked>();
    for (let page = 1, isLast = false; !isLast; page++) {
      const path = `${this.pull.number}/comments?per_page=${PER_PAGE}&page=${page}`;
      const comments: Comment[] = JSON.parse(await this.#call("GET", path));
      for (const { id, body = "", user } of comments) {
        const [, subject, step, runId = 0] = MARKER.exec(body) ?? [];
        // Anyone can paste a marker.
        const isOurs = user && (user.type === "Bot" || user.login === login);
        if (subject && isOurs) ours.set(id, { id, subject, step, runId: Number(runId) });
      }
      isLast = comments.length < PER_PAGE;
    }
    return [...ours.values()].sort((a, b) => b.runId - a.runId || a.id - b.id);
  }

  add(body: string): Promise<string> {
    return this.#call("POST", `${this.pull.number}/comments`, body);
  }

  rewrite({ id }: Marked, body: string): Promise<string> {
    return this.#call("PATCH", `comments/${id}`, body);
  }

  remove({ id }: Marked): Promise<string> {
    return this.#call("DELETE", `comments/${id}`);
  }
}

export async function keepComment(pull: PullRequest, origin: Origin, markdown: string): Promise<void> {
  const [subject, step, runId] = [digest(origin.subject), digest(origin.step), origin.runId];
  const body = `<!-- unikiln ${subject} ${step} ${runId} -->\n${markdown}`.slice(0, MAX_LENGTH);
  const thread = new Thread(pull);
  const login = await thread.login();
  let written: "added" | "rewritten" | undefined;
  for (let round = 1; round <= MAX_ROUNDS; round++) {
    const ours = await thread.listOurs(login);
    const [kept, ...duplicates] = ours.filter((it) => it.subject === subject);
    for (const duplicate of duplicates) await thread.remove(duplicate);
    // A new comment may be slow to appear in the list, so there is never a second.
    if (written === "added" || (kept && (written || kept.runId > runId))) return;

    // What this step measured for an earlier push, and not for this one, has been renamed.
    const outdated = ours.find((it) => (it.step ?? step) === step && it.runId < runId);
    const reused = round < MAX_ROUNDS - 1 ? (kept ?? outdated) : kept;
    await (reused ? thread.rewrite(reused, body) : thread.add(body));
    written = reused ? "rewritten" : "added";
    if (reused && !kept) await sleep(SETTLE_MS);
  }
}
