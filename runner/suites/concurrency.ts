/**
 * Rate against the number of connections, every one of which must be served. Pairs at one level give the verdict.
 * A sweep then boots each target once for each curve, and climbs until the target fails.
 */
import type { RunSettings } from "../../core/config.ts";
import type { Curve } from "../../core/result.ts";
import { curveLabel, formatValue } from "../../core/summary.ts";
import { isGuestFailure } from "../guest/failures.ts";
import type { Guest } from "../guest/guest.ts";
import { httpClient } from "../http/client.ts";
import { ratePerSecond, Server } from "../http/load.ts";
import { suiteWithMixFigures, valuesOfEach } from "../http/mix-figures.ts";
import { strict } from "../http/strict.ts";
import { REQUEST_RATE } from "./http.ts";
import { type Lab, type Measurement, type Suite, servedBy, type Workload } from "./suite.ts";

const STANDARD_LEVELS = [20, 100, 1000, 5000, 15_000];
const HEADLINE_CONNECTIONS = 1000;
const WARM_UP_CONNECTIONS = 20;

type Line = Pick<Curve, "form" | "keepAlive">;

function linesOf({ forms = [], keepAlive }: RunSettings): Line[] {
  const modes = keepAlive === undefined ? [true, false] : [keepAlive];
  return (forms.length > 0 ? forms : [undefined]).flatMap((form) =>
    modes.map((keepAlive) => ({ form, keepAlive })),
  );
}

function levelsOf({ levels = STANDARD_LEVELS }: RunSettings): number[] {
  return [...new Set(levels)].sort((a, b) => a - b);
}

/** Adds each point to `curve` as it is measured, so that a failure keeps those before it. */
async function climb(lab: Lab, guest: Guest, curve: Curve, workload: Workload): Promise<Measurement> {
  const server = await Server.reach(guest, servedBy(workload));
  if (curve.keepAlive && !server.first.keepsAlive && workload.settings.keepAlive === undefined)
    return { values: {} };
  const generator = strict({ keepAlive: curve.keepAlive });
  await server.warmUp(generator, WARM_UP_CONNECTIONS, workload.load.warmUpSeconds);
  let wasHindered = false;
  for (const connections of levelsOf(workload.settings)) {
    const load = await server.load(generator, connections, workload.load.measureSeconds);
    const rate = ratePerSecond(load);
    wasHindered ||= load.hindrance !== undefined;
    curve.points.push({ connections, rate });
    lab.step(`${curveLabel(curve)}, ${connections} connections: ${formatValue(rate, "1/s")}`);
  }
  const { output, warnings } = await server.finish();
  if (wasHindered)
    warnings.push(
      "The load generator was saturated or the machine busy, so some points of the sweep are too low.",
    );
  return { values: {}, output, warnings };
}

async function sweep(lab: Lab, target: string, line: Line, workload: Workload): Promise<Curve> {
  const levels = levelsOf(workload.settings);
  const curve: Curve = { target, ...line, points: [] };
  const trial = { label: curveLabel(curve), env: line.form === undefined ? undefined : { FORM: line.form } };
  try {
    await lab.trial(target, trial, (guest) => climb(lab, guest, curve, workload));
  } catch (error) {
    if (!isGuestFailure(error)) throw error;
    // A server that is wrong after its last level has failed there.
    if (curve.points.length === levels.length) curve.points.pop();
    curve.failure = { connections: levels[curve.points.length] ?? 0, reason: error.message };
    lab.step(`${curveLabel(curve)}, ${curve.failure.connections} connections: failed. ${error.message}`);
  }
  lab.skip(levels.length - curve.points.length - (curve.failure ? 1 : 0));
  return curve;
}

export const concurrency: Suite = suiteWithMixFigures({
  operation: "request",
  metrics: [{ ...REQUEST_RATE, label: "requests per second with many connections" }],
  standardLoad: { connections: HEADLINE_CONNECTIONS },
  standardSeconds: 2,
  outlivesFailures: true,
  async connect(guest, workload) {
    const { connections = HEADLINE_CONNECTIONS, keepAlive = true } = workload.settings;
    const generator = strict({ keepAlive });
    const server = await Server.reach(guest, servedBy(workload));
    return {
      ...httpClient(server, { connections, keepAlive, generator }),
      warmUp: server.loader(generator, WARM_UP_CONNECTIONS),
      async measure(seconds) {
        const load = await server.load(generator, connections, seconds);
        return {
          values: { requests_per_second: ratePerSecond(load), ...valuesOfEach(load) },
          hindrances: { requests_per_second: load.hindrance },
        };
      },
    };
  },
  exploration: {
    steps: (settings) => linesOf(settings).length * levelsOf(settings).length,
    async explore(lab, workload) {
      const curves: Curve[] = [];
      for (const line of linesOf(workload.settings)) {
        for (const target of lab.targets) curves.push(await sweep(lab, target, line, workload));
      }
      // A server that closes each connection has no curve with keep-alive.
      return { sweep: curves.filter(({ points, failure }) => points.length > 0 || failure) };
    },
  },
});
