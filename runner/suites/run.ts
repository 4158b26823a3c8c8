/** The wall time of a program that runs to its end, from just before it is loaded. */
import { programEnded } from "../guest/failures.ts";
import { boot, bootValues, CONSOLE_RESOLUTION_MS } from "./boot.ts";
import type { Suite } from "./suite.ts";

export const run: Suite = {
  server: "unused",
  metrics: [
    { name: "wall_time", label: "run time", unit: "ms", better: "lower", resolution: CONSOLE_RESOLUTION_MS },
    ...boot.metrics,
  ],
  async measure(guest, { timeoutSeconds }) {
    const start = await guest.started();
    const ending = await guest.ended(timeoutSeconds);
    if (ending.exitCode !== 0 || ending.signal !== 0) throw programEnded(guest, ending);
    return {
      values: { wall_time: ending.atMs - start.atMs, ...(await bootValues(guest)) },
      answer: guest.console.stdoutDigest(),
    };
  },
};
