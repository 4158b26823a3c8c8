/** What git knows of the commits here. A CI's clone is often shallow, and there may be no repository at all. */
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { type Lineage, MAX_ANCESTORS } from "../../core/api.ts";

/** Undefined if git is missing, or has no answer. */
export async function git(...args: string[]): Promise<string | undefined> {
  const outcome = await promisify(execFile)("git", args).catch(() => undefined);
  return outcome?.stdout.trim() || undefined;
}

export async function isShallow(): Promise<boolean> {
  return (await git("rev-parse", "--is-shallow-repository")) === "true";
}

export interface CommitObject {
  hash: string;
  parents: string[];
  committedAt: string;
}

/** Reads the object itself, which names its parents even where a shallow clone lacks them. */
export async function readCommit(ref: string): Promise<CommitObject | undefined> {
  const hash = await git("rev-parse", "--verify", "--quiet", "--end-of-options", `${ref}^{commit}`);
  const [header = ""] = (hash && (await git("cat-file", "commit", hash)))?.split("\n\n") ?? [];
  const seconds = /^committer .* (\d{1,11}) [+-]\d+$/m.exec(header)?.[1];
  if (!hash || !seconds) return undefined;
  const parents = [...header.matchAll(/^parent (\w+)$/gm)].map(([, parent]) => String(parent));
  return { hash, parents, committedAt: new Date(Number(seconds) * 1000).toISOString() };
}

/** The nearest first. Its own line of first parents comes before the branches that were merged into it. */
export async function ancestorsOf(hash: string, count: number): Promise<string[]> {
  const list = async (...flags: string[]): Promise<string[]> =>
    (await git("rev-list", `--max-count=${count}`, ...flags, hash))?.split("\n") ?? [];
  const line = await list("--first-parent");
  const beyond = (await readCommit(line.at(-1) ?? hash))?.parents ?? [];
  const all = new Set([...line, ...beyond, ...(await list("--date-order"))]);
  return [...all].filter((it) => it !== hash).slice(0, count);
}

export async function lineageOf({ hash, committedAt }: CommitObject): Promise<Lineage> {
  return { committedAt, ancestors: await ancestorsOf(hash, MAX_ANCESTORS) };
}
