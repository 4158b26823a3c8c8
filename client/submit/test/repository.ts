/** A real repository beside the real API. An input's bytes are its speed, and no guest is booted. */
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { onTestFinished } from "vitest";
import { built, httpResult } from "../../../api/test/jobs.ts";
import { startStack } from "../../../api/test/stack.ts";
import { thresholdsOf } from "../../../core/gate.ts";
import type { JobFile } from "../../../core/jobs.ts";
import { cliPath } from "../../../host/paths.ts";

export async function setUp() {
  const stack = await startStack();
  await stack.startWorker("build", async ({ input }, job) =>
    built(job, "file" in input ? readFileSync(await job.fetch(input.file), "utf8") : ""),
  );
  await stack.startWorker("run", async ({ image, base, settings }, job) => {
    const rate = async (file: JobFile) => Number(readFileSync(await job.fetch(file), "utf8"));
    const rates = { unikernel: await rate(image), ...(base ? { base: await rate(base) } : { linux: 1000 }) };
    return { outcome: "measured", result: httpResult(rates, { thresholds: thresholdsOf(settings) }) };
  });

  const cwd = mkdtempSync(join(tmpdir(), "unikiln-submit-"));
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  const env = { PATH: process.env.PATH, UNIKILN_SERVER: stack.url, UNIKILN_TOKEN: `${stack.token}\n` };
  const run = (program: string, args: string[], more = {}) =>
    execa(program, args, { cwd, env: { ...env, ...more }, extendEnv: false, reject: false });
  const git = async (...args: string[]) =>
    (await run("git", ["-c", "user.name=Test", "-c", "user.email=test@example.com", ...args])).stdout;
  await git("init", "--initial-branch=main");
  return {
    stack,
    cwd,
    run,
    git,
    submit: (flags: string, more = {}) =>
      run(cliPath, ["submit", "app", "--project", "CI", ...flags.split(" ")], more),
    async commit(rate: number) {
      writeFileSync(join(cwd, "app"), String(rate));
      await git("add", "app");
      await git("commit", "-m", "A change");
      return git("rev-parse", "HEAD");
    },
  };
}
