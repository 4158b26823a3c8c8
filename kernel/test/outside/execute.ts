// Runs a suite's tests on a target. A test that hangs or ends its guest is blamed, and a new guest takes up the rest.

import { createWriteStream, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { PassThrough, type Writable } from "node:stream";
import { text } from "node:stream/consumers";
import { finished } from "node:stream/promises";
import type { TargetName } from "../../../core/config.ts";
import { UnikilnError } from "../../../core/errors.ts";
import { runImage } from "../../../runner/index.ts";
import { debianRoot, shellImage } from "../debian.ts";
import { type Batches, type Event, type Outcomes, outsideDir, type Suite } from "./suite.ts";

const MEMORY_MIB = 1024;
const PATIENCE_SECONDS = 180;

export interface Plan {
  suite: Suite;
  target: TargetName;
  /** By default, 1. */
  cpus?: number;
  /** By default, all. */
  tests?: string[];
  /** How long a test may be silent before it counts as hung. */
  patienceSeconds?: (test: string) => number;
  /** Is given all the outcomes so far after each batch, so that an interrupted run loses little. */
  onProgress?: (outcomes: Outcomes) => void;
}

export function logPath({ suite, target }: Plan): string {
  return join(outsideDir, target, `${suite.name}.log`);
}

/** Follows the events of a suite's guests. */
export class Tracker {
  readonly outcomes: Outcomes = {};
  readonly #listed: Set<string>;
  readonly #skippedParts = new Map<string, string[]>();
  #startedMs = 0;
  running: string | undefined;

  constructor(tests: string[] = []) {
    this.#listed = new Set(tests);
  }

  get remaining(): string[] {
    return [...this.#listed].filter((test) => !this.outcomes[test]);
  }

  accept({ kind, test, part }: Event): void {
    if (kind === "listed") this.#listed.add(test);
    else if (!this.#listed.has(test)) return;
    else if (kind === "start") {
      if (test !== this.running) this.#startedMs = performance.now();
      this.running = test;
    } else if (part) {
      if (kind === "skip") this.#skippedParts.set(test, [...(this.#skippedParts.get(test) ?? []), part]);
    } else if (kind === "pause") this.running = undefined;
    else this.finish(kind, test);
  }

  finish(status: Outcomes[string]["status"], test: string | undefined = this.running): void {
    const seconds = Math.ceil((performance.now() - this.#startedMs) / 1000);
    if (test) this.outcomes[test] = { status, seconds, skippedParts: this.#skippedParts.get(test) };
    if (test === this.running) this.running = undefined;
  }
}

async function bootOnce(plan: Plan, image: string, tracker: Tracker, log: Writable): Promise<void> {
  const { suite, target, patienceSeconds } = plan;
  const silence = new AbortController();
  let timer: NodeJS.Timeout | undefined;
  const wait = (): void => {
    clearTimeout(timer);
    const own = suite.batches?.patienceSeconds;
    const seconds = own || (tracker.running && patienceSeconds?.(tracker.running)) || PATIENCE_SECONDS;
    timer = setTimeout(() => silence.abort(), seconds * 1000);
  };
  const stdout = new PassThrough();
  createInterface({ input: stdout }).on("line", (line) => {
    const event = suite.parse(line);
    if (line && event?.kind !== "listed") log.write(`${line}\n`);
    if (!event) return;
    tracker.accept(event);
    wait();
  });
  wait();
  const { remaining } = tracker;
  // Some tests try every descriptor up to the limit, which both targets set at a million.
  const env = { COMMAND: `ulimit -Sn 1024; ${suite.command(remaining.length > 0 ? remaining : undefined)}` };
  const onLog = (line: string): void => void log.write(`${line}\n`);
  try {
    const options = { image, target, env, stdout, stderr: log, onLog, memoryMib: MEMORY_MIB };
    const { status, reason = "", reports } = await runImage({ ...options, signal: silence.signal });
    onLog(`The guest ended with status ${status}. ${reason}`);
    for (const report of reports) if (report.event === "unimplemented") onLog(`It lacks ${report.call}.`);
  } catch (error) {
    if (
      !(error instanceof UnikilnError && ["cancelled", "guest_crashed", "out_of_memory"].includes(error.code))
    )
      throw error;
    onLog(silence.signal.aborted ? "The guest hung." : error.message);
  } finally {
    await finished(stdout.end());
    clearTimeout(timer);
  }
  tracker.finish(silence.signal.aborted ? "hang" : "crash");
}

/** Boots one guest after another, for as long as tests remain and each guest gets further. */
async function runTests(plan: Plan, image: string, log: Writable): Promise<Outcomes> {
  const tracker = new Tracker(plan.tests);
  const done = (): number => Object.keys(tracker.outcomes).length;
  for (let before = -1; done() > before && (before < 0 || tracker.remaining.length > 0); ) {
    before = done();
    await bootOnce(plan, image, tracker, log);
  }
  return tracker.outcomes;
}

async function runBatches(plan: Plan, batches: Batches, image: string, log: Writable): Promise<Outcomes> {
  const waiting = [...(plan.tests ?? batches.tests)];
  const size = Math.min(batches.size, Math.ceil(waiting.length / batches.guests));
  const outcomes: Outcomes = {};
  const work = async (): Promise<void> => {
    while (waiting.length > 0) {
      // Each batch's lines stay together in the log.
      const lines = new PassThrough();
      const whole = text(lines);
      Object.assign(outcomes, await runTests({ ...plan, tests: waiting.splice(0, size) }, image, lines));
      lines.end();
      log.write(await whole);
      plan.onProgress?.(outcomes);
    }
  };
  await Promise.all(Array.from({ length: batches.guests }, work));
  return outcomes;
}

export async function execute(plan: Plan): Promise<Outcomes> {
  if (plan.tests?.length === 0) return {};
  const scratch = mkdtempSync(join(tmpdir(), "unikiln-outside-"));
  mkdirSync(dirname(logPath(plan)), { recursive: true });
  const log = createWriteStream(logPath(plan));
  try {
    const files = await plan.suite.files();
    const image = await shellImage(join(scratch, "image"), await debianRoot(plan.suite.root ?? "base"), {
      files,
      settings: { cpus: plan.cpus },
    });
    const { batches } = plan.suite;
    return await (batches ? runBatches(plan, batches, image, log) : runTests(plan, image, log));
  } finally {
    await finished(log.end());
    rmSync(scratch, { recursive: true, force: true });
  }
}
