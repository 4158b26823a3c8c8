/** The loop that both workers share. Redis says only which job to ask about: the API decides everything. */
import { statfs } from "node:fs/promises";
import { Worker } from "bullmq";
import { Redis } from "ioredis";
import { required } from "../../core/environment/read.ts";
import { UnikilnError } from "../../core/errors.ts";
import { Delivery, type JobKind, queueName, type Task, type WorkerProfile } from "../../core/jobs.ts";
import { environment as ownEnvironment, rawEnvironment } from "../environment.ts";
import { isUnavailable, pause } from "../http.ts";
import { WorkerApi } from "./api.ts";
import { attemptJob, type Work } from "./attempt.ts";
import { type BuildCache, CacheSweeper } from "./cache-sweeper.ts";
import { type Abilities, profileOf, stayPresent } from "./presence.ts";

export type { Job, Work } from "./attempt.ts";

const BUSY_RETRY_MS = 1000;
/** A delivery that a dead worker had not yet claimed comes back after one or two of these. */
const STALL_MS = 10_000;

/** With less, a worker would only use up the attempts of jobs that another could do. */
const LEAST_FREE_MIB = 16;

async function requireSpace(folder: string): Promise<void> {
  const { bavail, bsize } = await statfs(folder);
  if (bavail * bsize >= LEAST_FREE_MIB * 2 ** 20) return;
  throw new UnikilnError(
    "unavailable",
    `No job is taken while ${folder} has under ${LEAST_FREE_MIB} MiB free.`,
  );
}

/** How a worker's process is told where to work. */
export interface WorkerEnvironment {
  UNIKILN_SERVER: string;
  UNIKILN_WORKER_KEY: string;
  UNIKILN_REDIS?: string;
  UNIKILN_SCRATCH: string;
}

/** Also removes these variables: the programs that a worker starts have no business with its key. */
function takeWorkerEnvironment(): WorkerEnvironment {
  const taken = {
    UNIKILN_SERVER: required(ownEnvironment, "UNIKILN_SERVER"),
    UNIKILN_WORKER_KEY: required(ownEnvironment, "UNIKILN_WORKER_KEY"),
    UNIKILN_REDIS: ownEnvironment.UNIKILN_REDIS,
    UNIKILN_SCRATCH: required(ownEnvironment, "UNIKILN_SCRATCH"),
  };
  for (const name of Object.keys(taken))
    for (const form of [name, `${name}_FILE`]) delete rawEnvironment[form];
  return taken;
}

type WorkOf<Kind extends JobKind> = Work<Extract<Task, { kind: Kind }>>;

/** Takes jobs one at a time until `signal` aborts, then hands back the one in hand. Rejects if the key is revoked. */
export async function serve<Kind extends JobKind>(
  kind: Kind,
  work: WorkOf<Kind>,
  profile: WorkerProfile,
  environment: WorkerEnvironment,
  signal: AbortSignal,
  cache?: BuildCache,
): Promise<void> {
  const api = new WorkerApi(environment.UNIKILN_SERVER, environment.UNIKILN_WORKER_KEY);
  const sweeper = cache && new CacheSweeper(api, cache);
  const revoked = new AbortController();
  const shutdown = AbortSignal.any([signal, revoked.signal]);

  function onError(error: unknown): void {
    if (error instanceof UnikilnError && error.code === "unauthorized") revoked.abort(error);
    else console.error(isUnavailable(error) ? String(error) : error);
  }

  async function take({ id }: Delivery): Promise<void> {
    while (!shutdown.aborted) {
      await requireSpace(environment.UNIKILN_SCRATCH);
      const claim = await api.claim(id);
      if (claim.answer === "gone") return;
      if (claim.answer === "granted") {
        const scratch = environment.UNIKILN_SCRATCH;
        // The API grants a key only jobs of its own kind.
        const attempt = (): Promise<void> =>
          attemptJob({ api: api.attempt(id, claim.attempt), claim, work: work as Work, scratch, shutdown });
        return sweeper && claim.task.kind === "build"
          ? sweeper.sparing(claim.task.cache, attempt)
          : attempt();
      }
      await pause(BUSY_RETRY_MS, shutdown);
    }
  }

  // A delivery that comes to nothing is dropped. If its job is still queued, the API offers it again.
  async function deliver(next: () => Promise<unknown>): Promise<void> {
    try {
      const data = await next();
      if (data !== undefined) await take(Delivery.parse(data));
    } catch (error) {
      onError(error);
    }
  }

  async function ask(): Promise<Delivery | undefined> {
    const { id, kind: granted } = await api.next();
    if (granted !== kind)
      throw new UnikilnError("unauthorized", `This key is for ${granted} jobs. Enrol the worker again.`);
    return id ? { id } : undefined;
  }

  const present = stayPresent(api, profile, onError, shutdown);
  const sweeping = sweeper?.run(onError, shutdown);
  const redis = environment.UNIKILN_REDIS;
  if (redis)
    await listen(queueName(kind, profile.hypervisors), redis, (data) => deliver(async () => data), shutdown);
  else while (!shutdown.aborted) await deliver(ask).then(() => pause(BUSY_RETRY_MS, shutdown));
  await Promise.all([present, sweeping]);
  revoked.signal.throwIfAborted();
}

/** Hands over Redis's deliveries one at a time, until `shutdown` aborts and the one in hand is done. */
async function listen(
  queue: string,
  redis: string,
  deliver: (data: unknown) => Promise<void>,
  shutdown: AbortSignal,
): Promise<void> {
  let inHand = Promise.resolve();
  const connection = new Redis(redis, { maxRetriesPerRequest: null });
  const worker = new Worker(queue, ({ data }) => (inHand = deliver(data)), {
    connection,
    lockDuration: STALL_MS,
    stalledInterval: STALL_MS,
    runRetryDelay: 1000,
  });
  worker.on("error", (error) => console.error(`Redis: ${error.message}`));

  if (!shutdown.aborted) await new Promise((resolve) => shutdown.addEventListener("abort", resolve));
  // Forced, because a graceful close waits for a Redis that may be gone.
  await Promise.all([inHand, worker.close(true)]);
  connection.disconnect();
}

/** The whole of a worker's process. Its first line on standard output says that it has started. */
export async function runWorker<Kind extends JobKind>(
  kind: Kind,
  work: WorkOf<Kind>,
  abilities?: () => Promise<Abilities>,
  cache?: BuildCache,
): Promise<never> {
  const environment = takeWorkerEnvironment();
  const profile = profileOf(await abilities?.());
  const stop = new AbortController();
  for (const name of ["SIGINT", "SIGTERM"]) process.on(name, () => stop.abort());
  const serving = serve(kind, work, profile, environment, stop.signal, cache);
  console.log(`Taking ${kind} jobs.`);
  await serving;
  process.exit(0);
}
