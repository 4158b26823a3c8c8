// Runs the suite's images.

import { Writable } from "node:stream";
import { type RunImageOptions, type RunOutcome, runImage } from "../../runner/index.ts";

/** The kernel, and the one that gives the right answers. */
export const TARGETS = ["unikernel", "linux"] as const;

/** `identity.c` knows this figure, and other checks use more than this in all to show that memory is freed. */
const MEMORY_MIB = 160;
const SILENCE_MS = 40_000;
/** Each failure costs a boot, so a kernel that fails everything is given up on. */
const MAX_BOOTS = 30;

/** Gives up on a guest that has long printed nothing. */
async function runWatched(options: RunImageOptions, onOutput: (text: string) => void): Promise<RunOutcome> {
  const silence = new AbortController();
  const timer = setTimeout(() => silence.abort(), SILENCE_MS);
  const stdout = new Writable({
    write(chunk, _encoding, done) {
      timer.refresh();
      onOutput(chunk.toString());
      done();
    },
  });
  try {
    return await runImage({
      memoryMib: MEMORY_MIB,
      timeoutSeconds: 170,
      ...options,
      stdout,
      signal: silence.signal,
    });
  } catch (error) {
    throw silence.signal.aborted ? new Error(`The guest hung: it was silent for ${SILENCE_MS} ms.`) : error;
  } finally {
    clearTimeout(timer);
  }
}

export async function run(options: RunImageOptions): Promise<RunOutcome & { stdout: string }> {
  let stdout = "";
  const outcome = await runWatched(options, (text) => {
    stdout += text;
  });
  return { ...outcome, stdout };
}

/**
 * Gives "ok", or what went wrong, for each check by its title. A check that fails ends its guest,
 * and a new guest takes up after it.
 */
export async function runChecks(options: RunImageOptions): Promise<Map<string, string>> {
  const results = new Map<string, string>();
  for (let boots = 0, last = ""; boots < MAX_BOOTS; boots++) {
    let stdout = "";
    const log: string[] = [];
    const env = last ? { RESUME_AFTER: last } : undefined;
    const failure = await runWatched({ ...options, env, onLog: (line) => log.push(line) }, (text) => {
      stdout += text;
    }).then(
      ({ status, reason }) => (status === 0 ? undefined : (reason ?? `The status was ${status}.`)),
      (error: Error) => [error.message, ...log.slice(-5)].join(" "),
    );
    const lines = [...stdout.matchAll(/^(\w+ \w+): (.*)/gm)];
    for (const [, title = "", result = ""] of lines) {
      results.set(title, result);
      last = title;
    }
    if (failure === undefined) break;
    if (lines.length === 0) throw new Error(`No check ran. ${failure}`);
    results.set(last, `${results.get(last)} ${failure}`.trim());
  }
  return results;
}
