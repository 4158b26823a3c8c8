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
  /** Such as `go1.26`. Another release has other tests, and so needs its own list of those that must pass. */
  release(): Promise<string>;
  /** Changes whenever the tests may have. */
  version(): Promise<string>;
  /** What it needs besides Debian's base root. */
  files(): Promise<ExtraFile[]>;
  /** A shell command that runs these tests, or else lists all and runs them. */
  command(tests?: string[]): string;
  parse(line: string): Event | undefined;
}

export interface Outcome {
  status: Status;
  seconds: number;
  skippedParts?: string[];
}

/** By test. One that never ran is absent. */
export type Outcomes = Record<string, Outcome>;
