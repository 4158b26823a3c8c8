// A test suite that others wrote for Linux.

import { join } from "node:path";
import type { ExtraFile } from "../../../builder/index.ts";
import { packageRoot } from "../../../host/paths.ts";

/** Compiled tests, results and logs. */
export const outsideDir: string = join(packageRoot, "dist", "outside");

export type Status = "pass" | "fail" | "skip" | "hang" | "crash";

/** What a line of a suite's output says. A `part` is a subtest of the test. */
export interface Event {
  kind: "listed" | "start" | "pause" | "pass" | "fail" | "skip";
  test: string;
  part?: string;
}

/** One package or module. */
export interface Suite {
  /** Such as `go/os/exec`. */
  name: string;
  /** The Debian root that it runs in. By default, `base`. */
  root?: "stress";
  /** For a suite whose tests are known beforehand, and each run by a program of its own. */
  batches?: Batches;
  /** Such as `go1.26`. Another release has other tests, and so needs its own list of those that must pass. */
  release(): Promise<string>;
  /** Changes whenever the tests may have. */
  version(): Promise<string>;
  /** What it needs besides its root. */
  files(): Promise<ExtraFile[]>;
  /** A shell command that runs these tests, or else lists all and runs them. */
  command(tests?: string[]): string;
  parse(line: string): Event | undefined;
}

export interface Batches {
  tests: string[];
  /** How many tests share a boot. */
  size: number;
  /** How many guests run at once. Most tests spend their time asleep. */
  guests: number;
  /** The suite ends a test that takes too long. So a guest that is silent for this long has hung. */
  patienceSeconds: number;
}

export interface Outcome {
  status: Status;
  seconds: number;
  skippedParts?: string[];
}

/** By test. One that never ran is absent. */
export type Outcomes = Record<string, Outcome>;
