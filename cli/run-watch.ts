/**
 * `unikiln run --watch`. It looks at the files again and again, since inotify misses a change that is made on another
 * machine or outside a container, and has too few watches for a large folder.
 */
import { createHash } from "node:crypto";
import { fstatSync } from "node:fs";
import { lstat, readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { UnikilnError } from "../core/errors.ts";
import { Stopper } from "../runner/run/stopper.ts";
import { type RunIo, type RunPlan, runOnce, say } from "./run-once.ts";
import { resolveSource } from "./run-source.ts";

const LEAST_PAUSE_MS = 300;
/** Looking takes at most a tenth of a core. */
const PAUSE_PER_LOOK = 9;

/** Changes when any file under those paths does, but for Git's own and this command's outputs. */
async function fingerprint(paths: string[]): Promise<string> {
  const [hash, outputs] = [createHash("sha256"), [1, 2].map((fd) => fstatSync(fd))];
  async function add(path: string, look: typeof lstat): Promise<void> {
    const facts = await look(path).catch(() => undefined);
    if (!facts || outputs.some(({ dev, ino }) => dev === facts.dev && ino === facts.ino)) return;
    hash.update(`${path}\0${facts.isDirectory() ? facts.mode : [facts.ino, facts.size, facts.ctimeMs]}\0`);
    const names = facts.isDirectory() ? await readdir(path).catch(() => []) : [];
    for (const name of names.sort()) if (name !== ".git") await add(join(path, name), lstat);
  }
  for (const path of paths) await add(path, stat);
  return hash.digest("hex");
}

/** Yields after each change, once the files have come to rest. Ends when `stop` aborts. */
async function* changesTo(paths: string[], known: string, stop: AbortSignal): AsyncGenerator<void> {
  for (let [last, pauseMs] = [known, LEAST_PAUSE_MS]; ; ) {
    if (!(await sleep(pauseMs, true, { signal: stop }).catch(() => false))) return;
    const startMs = performance.now();
    const now = await fingerprint(paths);
    pauseMs = Math.max(LEAST_PAUSE_MS, PAUSE_PER_LOOK * (performance.now() - startMs));
    if (now === last && now !== known) {
      known = now;
      yield;
    }
    last = now;
  }
}

function explain(io: RunIo, error: unknown): void {
  if (!(error instanceof UnikilnError)) throw error;
  if (error.code !== "cancelled") say(io, `unikiln: ${error.message}`);
}

/** A life that can be stopped by itself. Whatever its end, the watch goes on. */
function startLife(plan: RunPlan, io: RunIo): { stop(): Promise<unknown>; status: Promise<number> } {
  const own = new Stopper();
  const either = (step: "stop" | "kill"): AbortSignal => AbortSignal.any([io[step], own.signals[step]]);
  const status = runOnce(plan, { ...io, stop: either("stop"), kill: either("kill") })
    .catch((error) => {
      explain(io, error);
      return 1;
    })
    .then((ended) => {
      if (!io.stop.aborted && !own.signals.stop.aborted)
        say(io, `unikiln: It ended with status ${ended}. Waiting for a change.`);
      return ended;
    });
  const stop = (): Promise<number> => {
    own.stop(plan.flags.stopTimeout);
    return status;
  };
  return { status, stop };
}

/** `first` need not have been built. The old guest serves until a build has succeeded. */
export async function runOnEachChange(first: RunPlan, io: RunIo): Promise<number> {
  const { argument, flags } = first;
  const paths = [argument, ...(flags.config === undefined ? [] : [flags.config])];
  let [life, running] = [undefined as ReturnType<typeof startLife> | undefined, ""];
  async function refresh(): Promise<void> {
    const built = await resolveSource(argument, flags, io.stop).catch((error) => {
      if (!io.stop.aborted) explain(io, error);
    });
    if (io.stop.aborted) return;
    if (!built) return say(io, "unikiln: Waiting for a change.");
    if (built.sha256 && JSON.stringify(built) === running) return;
    await life?.stop();
    [life, running] = [startLife({ ...first, ...built }, io), JSON.stringify(built)];
  }

  const known = await fingerprint(paths);
  await refresh();
  for await (const _ of changesTo(paths, known, io.stop)) {
    say(io, `unikiln: ${argument} has changed.`);
    await refresh();
  }
  if (!life) io.stop.throwIfAborted();
  return (await life?.status) ?? 1;
}
