/** Suites whose program times itself, by the guest's clock, and prints a line `metric NAME VALUE` for each figure. */
import { guestFailure, programEnded } from "../guest/failures.ts";
import type { Guest } from "../guest/guest.ts";
import { boot, bootValues } from "./boot.ts";
import { countOfProgram } from "./counting.ts";
import type { Measurement, Suite, Workload } from "./suite.ts";

export function parseMetrics(text: string): Record<string, number> {
  const lines = [...text.matchAll(/^metric (\w+) (\d+(?:\.\d+)?)\r?$/gm)];
  return Object.fromEntries(lines.map(([, name, value]) => [name, Number(value)]));
}

/** How a program prints its figures. */
export interface Printout {
  parse(text: string): Record<string, number>;
  /** Completes "The program printed no line". */
  line(name: string): string;
}

const METRIC_LINES: Printout = { parse: parseMetrics, line: (name) => `"metric ${name} VALUE"` };

/** `entry` is the catalog's program for the suite. */
export function selfTimed(entry: string, metrics: Suite["metrics"], printout = METRIC_LINES): Suite {
  async function measure(guest: Guest, { timeoutSeconds }: Workload): Promise<Measurement> {
    const ending = await guest.ended(timeoutSeconds);
    if (ending.exitCode !== 0 || ending.signal !== 0) throw programEnded(guest, ending);
    const printed = printout.parse(guest.console.text());
    const values = await bootValues(guest);
    for (const { name } of metrics) {
      const value = printed[name];
      if (!value) {
        const remedy = `Use catalog:${entry}, or time this program with the run suite.`;
        throw guestFailure(
          guest,
          "bad_response",
          `The program printed no line ${printout.line(name)}. ${remedy}`,
        );
      }
      values[name] = value;
    }
    return { values };
  }
  return {
    server: "unused",
    isSelfTimed: true,
    comparesOutput: true,
    metrics: [...metrics, ...boot.metrics],
    measure,
    counting: countOfProgram(measure),
  };
}
