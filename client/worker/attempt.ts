/** One attempt at a job. The report comes last: by then the work has stopped and its files are gone. */
import { mkdtemp, rm } from "node:fs/promises";
import { join } from "node:path";
import type { Failure } from "../../core/api.ts";
import { UnikilnError } from "../../core/errors.ts";
import type { Claim, JobFile, Report, Task } from "../../core/jobs.ts";
import type { Progress } from "../../core/result.ts";
import { isUnavailable, pause } from "../http.ts";
import type { AttemptApi } from "./api.ts";
import { Lease } from "./lease.ts";

const RETRY_MS = 1000;

/** What a job's work may use. */
export interface Job {
  /** An empty folder, removed afterwards. */
  folder: string;
  /** When it aborts, end every process and reject. */
  signal: AbortSignal;
  log(line: string): void;
  progress(progress: Progress): void;
  /** Returns the path of a copy. */
  fetch(file: JobFile): Promise<string>;
  sendImage(path: string): Promise<void>;
}

/** A `UnikilnError` that it throws is what the user reads. */
export type Work<Kind extends Task = Task> = (task: Kind, job: Job) => Promise<Report>;

export interface AttemptOptions {
  api: AttemptApi;
  claim: Extract<Claim, { answer: "granted" }>;
  work: Work;
  scratch: string;
  shutdown: AbortSignal;
}

/** Tries again for as long as the API is out of reach or its disk is full, until the signal aborts. */
async function patiently(call: () => Promise<void>, signal: AbortSignal): Promise<void> {
  for (;;) {
    try {
      return await call();
    } catch (error) {
      const isFull = error instanceof UnikilnError && error.code === "out_of_space";
      if (!(isFull || isUnavailable(error)) || signal.aborted) throw error;
      await pause(RETRY_MS, signal);
    }
  }
}

function isDiskFull(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  return (
    ["ENOSPC", "EDQUOT"].includes((error as NodeJS.ErrnoException).code ?? "") || isDiskFull(error.cause)
  );
}

function failure(error: unknown): Failure {
  if (isDiskFull(error))
    return { code: "out_of_space", message: "The worker's disk is full. Free some space, then try again." };
  if (error instanceof UnikilnError)
    return { code: error.code, message: error.message, console: error.console };
  console.error(error);
  return {
    code: "internal",
    message: "The worker failed unexpectedly. Its own log has the cause.",
  };
}

async function perform(
  { api, claim, work, scratch, shutdown }: AttemptOptions,
  lease: Lease,
): Promise<Report> {
  const signal = AbortSignal.any([lease.signal, shutdown]);
  try {
    const folder = await mkdtemp(join(scratch, "job-"));
    let fetched = 0;
    const job: Job = {
      folder,
      signal,
      log: (line) => lease.log(line),
      progress: (progress) => lease.progress(progress),
      sendImage: (path) => patiently(() => api.sendImage(path, signal), signal),
      async fetch(file) {
        const path = join(folder, `file-${fetched++}`);
        await patiently(() => api.download(file, path, signal), signal);
        return path;
      },
    };
    return await work(claim.task, job).finally(() => rm(folder, { recursive: true, force: true }));
  } catch (error) {
    return signal.aborted ? { outcome: "stopped" } : { outcome: "failed", error: failure(error) };
  }
}

export async function attemptJob(options: AttemptOptions): Promise<void> {
  const { api, claim, shutdown } = options;
  const lease = new Lease(api, claim.leaseSeconds);
  const report = await perform(options, lease);
  await lease.close();
  // Stopping unasked means that the lease is lost. Saying nothing lets the API count that against the job.
  if (lease.lost && report.outcome === "stopped") return;

  const patience = AbortSignal.any([AbortSignal.timeout(claim.leaseSeconds * 1000), shutdown]);
  try {
    await patiently(() => api.report(report), patience);
  } catch (error) {
    if (!(error instanceof UnikilnError) || !["invalid_request", "too_large"].includes(error.code))
      throw error;
    // Another attempt would only be refused in the same way.
    await api.report({
      outcome: "failed",
      error: failure(new Error("A report was refused.", { cause: error })),
    });
  }
}
