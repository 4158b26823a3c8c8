/** The wall time of a program that runs to its end, from just before it is loaded. */
import { backgroundWarnings, refuseIfDaemon } from "../guest/background.ts";
import { programEnded } from "../guest/failures.ts";
import type { Guest } from "../guest/guest.ts";
import { boot, bootValues, CONSOLE_RESOLUTION_MS } from "./boot.ts";
import { countOfProgram } from "./counting.ts";
import type { Measurement, Suite, Workload } from "./suite.ts";

async function measure(guest: Guest, { timeoutSeconds }: Workload): Promise<Measurement> {
  const start = await guest.started();
  const ending = await guest.ended(timeoutSeconds);
  if (ending.exitCode !== 0 || ending.signal !== 0) throw programEnded(guest, ending);
  refuseIfDaemon(guest);
  return {
    warnings: backgroundWarnings(guest),
    values: { wall_time: ending.atMs - start.atMs, ...(await bootValues(guest)) },
  };
}

export const run: Suite = {
  server: "unused",
  isDefault: true,
  comparesOutput: true,
  metrics: [
    { name: "wall_time", label: "run time", unit: "ms", better: "lower", resolution: CONSOLE_RESOLUTION_MS },
    ...boot.metrics,
  ],
  measure,
  counting: countOfProgram(measure),
};
