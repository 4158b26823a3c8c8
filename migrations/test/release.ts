/** What record.mjs kept of the release 5e641bb. */
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

interface Answers {
  owner: { email: string; password: string };
  secret: { name: string; value: string };
  tokens: Record<"owner" | "viewer" | "revoked", string>;
  /** The ids of the runs that record.mjs names. */
  runs: Record<
    "first" | "slower" | "other" | "againstOther" | "firstAgain" | "oneConnection" | "eightConnections",
    string
  >;
  /** By path. */
  replies: Record<string, object | string>;
  series: { id: string; points: { run: string; regression: boolean }[] }[];
}

/** Restores the backup with today's command, into a new `home`, which the caller removes. */
export function restoreRelease(): Answers & { home: string } {
  const folder = mkdtempSync(join(tmpdir(), "unikiln-upgrade-"));
  const home = mkdtempSync(join(tmpdir(), "unikiln-home-"));
  execFileSync("tar", ["-xf", join(import.meta.dirname, "5e641bb.tar.xz"), "-C", folder]);
  const cli = join(import.meta.dirname, "../../bin/unikiln");
  execFileSync(cli, ["admin", "restore", join(folder, "backup")], {
    env: { ...process.env, UNIKILN_HOME: home },
    stdio: "pipe",
  });
  const answers = JSON.parse(readFileSync(join(folder, "answers.json"), "utf8"));
  rmSync(folder, { recursive: true });
  return { ...answers, home };
}
