/**
 * Keeps Redis in step with PostgreSQL. A sweep offers each project's oldest queued jobs, and BullMQ ignores those that it
 * has. First delivery and recovery are thus one path, and no request waits for Redis.
 */
import { Queue } from "bullmq";
import { Redis } from "ioredis";
import type { Logger } from "pino";
import { type Delivery, queueName } from "../core/jobs.ts";
import type { Database } from "./database/tables.ts";
import { recoverLostJobs } from "./store/leases.ts";
import { remarkOnUnserved } from "./store/offers.ts";
import { listTakers, nextInLine, type Taker } from "./store/queue.ts";

const SWEEP_MS = 2000;
/** Longer than a worker takes to start. */
const UNSERVED_SECONDS = 30;

export class Dispatcher {
  readonly #db: Database;
  readonly #log: Logger;
  readonly #redis: Redis;
  readonly #queues = new Map<string, Queue<Delivery>>();
  readonly #timer = setInterval(() => this.wake(), SWEEP_MS);
  #sweeps: Promise<void> = Promise.resolve();
  #due = false;
  #closed = false;

  /** `redis` is a URL, or the path of a socket. */
  constructor(db: Database, redis: string, log: Logger) {
    this.#db = db;
    this.#log = log;
    this.#redis = new Redis(redis, { enableOfflineQueue: false, commandTimeout: 10_000 });
    this.#redis.on("error", (error) => log.warn({ err: error }, "cannot reach Redis"));
    this.#redis.on("ready", () => this.wake());
  }

  /** Asks for a sweep that begins after this call. */
  wake(): void {
    if (this.#due || this.#closed) return;
    this.#due = true;
    this.#sweeps = this.#sweeps
      .then(() => this.#sweep())
      .catch((error: unknown) => this.#log.warn({ err: error }, "a sweep failed"));
  }

  async ping(): Promise<void> {
    await this.#redis.ping();
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearInterval(this.#timer);
    await this.#sweeps;
    await Promise.allSettled([...this.#queues.values()].map((queue) => queue.close()));
    this.#redis.disconnect();
  }

  async #sweep(): Promise<void> {
    this.#due = false;
    await recoverLostJobs(this.#db);
    await remarkOnUnserved(this.#db, UNSERVED_SECONDS);
    for (const taker of await listTakers(this.#db)) await this.#offer(taker);
  }

  /** A run may be in several queues. The first claim wins, and the other deliveries are withdrawn. */
  async #offer(taker: Taker): Promise<void> {
    if (this.#redis.status !== "ready") return;
    const queue = this.#queue(queueName(taker.kind, taker.hypervisors));
    // Read first, so that what another API process offers meanwhile is not taken for stale.
    const waiting = await queue.getRanges(["waiting"], 0, -1);
    const deliveries = (await nextInLine(this.#db, taker)).map(({ id, attempt }) => ({
      name: taker.kind,
      data: { id },
      // With the attempt in its id, a dead worker's delivery does not hold up the next one.
      opts: { jobId: `${id}-${attempt}`, removeOnComplete: true, removeOnFail: true },
    }));
    if (deliveries.length > 0) await queue.addBulk(deliveries);
    const wanted = new Set(deliveries.map(({ opts }) => opts.jobId));
    for (const id of waiting) if (!wanted.has(id)) await queue.remove(id);
  }

  /** A queue that is made while Redis is down, or has to ask for its version, may stay broken for good. */
  #queue(name: string): Queue<Delivery> {
    let queue = this.#queues.get(name);
    if (!queue) {
      queue = new Queue<Delivery>(name, { connection: this.#redis, skipVersionCheck: true });
      queue.on("error", () => undefined);
      this.#queues.set(name, queue);
    }
    return queue;
  }
}
