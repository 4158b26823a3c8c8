/**
 * Holds a job by heartbeats, which also carry its log and progress. `signal` aborts once the job is cancelled,
 * taken back, or has gone unrenewed for so long that another worker may have it.
 */
import { UnikilnError } from "../../core/errors.ts";
import { MAX_LINE_LENGTH, MAX_LINES_PER_HEARTBEAT } from "../../core/jobs.ts";
import type { Progress } from "../../core/result.ts";
import { pause } from "../http.ts";
import type { AttemptApi } from "./api.ts";

/** Bounds how long a cancellation goes unnoticed. */
const HEARTBEAT_MS = 1000;
/** How long news waits for more news. */
const BATCH_MS = 50;
const MAX_PENDING_LINES = 10_000;

export class Lease {
  readonly #api: AttemptApi;
  readonly #leaseMs: number;
  readonly #stop = new AbortController();
  readonly #beating: Promise<void>;
  readonly #lines: string[] = [];
  #linesSent = 0;
  #linesDropped = 0;
  #progress: Progress | undefined;
  #news = new AbortController();
  #closing = false;

  readonly signal: AbortSignal = this.#stop.signal;
  /** Whether `signal` aborted because the job is no longer this worker's. */
  lost = false;

  constructor(api: AttemptApi, leaseSeconds: number) {
    this.#api = api;
    this.#leaseMs = leaseSeconds * 1000;
    this.#beating = this.#keep();
  }

  log(text: string): void {
    for (const line of text.split("\n")) {
      if (this.#lines.length >= MAX_PENDING_LINES) this.#linesDropped++;
      else this.#lines.push(line.length > MAX_LINE_LENGTH ? `${line.slice(0, MAX_LINE_LENGTH - 1)}…` : line);
    }
    this.#news.abort();
  }

  progress(progress: Progress): void {
    this.#progress = structuredClone(progress);
    this.#news.abort();
  }

  /** Sends what is left of the log, and stops renewing. */
  async close(): Promise<void> {
    this.#closing = true;
    this.#news.abort();
    await this.#beating;
  }

  get #pending(): boolean {
    return this.#lines.length > 0 || this.#progress !== undefined;
  }

  async #keep(): Promise<void> {
    for (let renewedAt = performance.now(); !this.#closing || this.#pending; ) {
      this.#news = new AbortController();
      if (!this.#pending) await pause(HEARTBEAT_MS, this.#news.signal);
      if (!this.#closing) await pause(BATCH_MS);
      const askedAt = performance.now();
      try {
        await this.#beat();
        renewedAt = askedAt;
      } catch (error) {
        const refused = error instanceof UnikilnError && ["conflict", "unauthorized"].includes(error.code);
        this.lost = refused || performance.now() - renewedAt > this.#leaseMs;
        if (this.lost) return this.#stop.abort();
        await pause(HEARTBEAT_MS);
      }
    }
  }

  async #beat(): Promise<void> {
    const lines = this.#lines.slice(0, MAX_LINES_PER_HEARTBEAT);
    const progress = this.#progress;
    const { cancel } = await this.#api.heartbeat(
      { linesBefore: this.#linesSent, lines, progress },
      AbortSignal.timeout(this.#leaseMs),
    );
    this.#lines.splice(0, lines.length);
    this.#linesSent += lines.length;
    if (this.#progress === progress) this.#progress = undefined;
    if (this.#linesDropped > 0)
      this.#lines.push(`${this.#linesDropped} lines came too fast, and are left out.`);
    this.#linesDropped = 0;
    if (cancel) this.#stop.abort();
  }
}
