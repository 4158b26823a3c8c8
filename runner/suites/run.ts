/** The wall time of a program that runs to its end, from just before it is loaded. */
import { backgroundWarnings, refuseIfDaemon } from "../guest/background.ts";
import { programEnded } from "../guest/failures.ts";
import { boot, bootValues, CONSOLE_RESOLUTION_MS } from "./boot.ts";
import type { Suite } from "./suite.ts";

export const run: Suite = {
  server: "unused",
  comparesOutput: true,
  metrics: [
    { name: "wall_time", label: "run time", unit: "ms", better: "lower", resolution: CONSOLE_RESOLUTION_MS },
    ...boot.metrics,
  ],
  async measure(guest, { timeoutSeconds }) {
    const start = await guest.started();
    const ending = await guest.ended(timeoutSeconds);
    if (ending.exitCode !== 0 || ending.signal !== 0) throw programEnded(guest, ending);
    refuseIfDaemon(guest);
    return {
      warnings: backgroundWarnings(guest),
      values: { wall_time: ending.atMs - start.atMs, ...(await bootValues(guest)) },
    };
  },
};
