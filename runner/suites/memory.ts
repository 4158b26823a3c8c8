/** The least guest memory that still serves the workload, to 1 MiB, by bisection. It has no interval. */
import { UnikilnError } from "../../core/errors.ts";
import { targetLabel } from "../../core/summary.ts";
import { applyRedisLoad } from "../generators/redis-benchmark.ts";
import { isGuestFailure, programEnded } from "../guest/failures.ts";
import type { Guest } from "../guest/guest.ts";
import { Server } from "../http/load.ts";
import { awaitAnswer } from "../http/probe.ts";
import { strict } from "../http/strict.ts";
import { MIB } from "../machine.ts";
import { STANDARD_CONNECTIONS } from "./http.ts";
import { grpc, http2 } from "./http2.ts";
import { memcached } from "./memcached.ts";
import { postgres } from "./postgres.ts";
import { type Lab, type Measurement, type MetricSpec, type Suite, servedBy, type Workload } from "./suite.ts";

const LEAST_MEMORY: MetricSpec = { name: "least_memory", label: "least memory", unit: "B", better: "lower" };
const LIKELY_TRIALS = 8;
/** A guest that is short of memory may hang. It gets this many times as long as it took with plenty, and a little. */
const PATIENCE = { factor: 3, extraMs: 2000 };

/** The least whole number in (`failing`, `working`] that works. It looks near `failing` first, in doubling steps. */
export async function bisect(
  failing: number,
  working: number,
  works: (value: number) => Promise<boolean>,
): Promise<number> {
  let [low, high] = [failing, working];
  for (let step = 8; high - low > 1; step *= 2) {
    const middle = low + Math.min(step, Math.floor((high - low) / 2));
    if (await works(middle)) high = middle;
    else low = middle;
  }
  return high;
}

/** A server must take a short spell of the standard load, and any other program must end well. */
async function serve(guest: Guest, workload: Workload): Promise<Measurement> {
  const { endpoint, timeoutSeconds, generatorCpus: cpus } = workload;
  const { connections = STANDARD_CONNECTIONS } = workload.settings;
  if (!endpoint) {
    const ending = await guest.ended(timeoutSeconds);
    if (ending.exitCode !== 0 || ending.signal !== 0) throw programEnded(guest, ending);
    return { values: {} };
  }
  if (endpoint.protocol === "redis") {
    await awaitAnswer(guest, endpoint, timeoutSeconds);
    const plan = { port: endpoint.port, connections, requests: 10_000, timeoutSeconds, cpus };
    return { values: {}, output: (await applyRedisLoad(guest, plan)).output };
  }
  const own = [http2, grpc, memcached, postgres].find(({ protocol }) => protocol === endpoint.protocol);
  if (own?.connect) {
    const client = await own.connect(guest, workload);
    await client.warmUp(1);
    return { values: {}, output: (await client.finish()).output };
  }
  const server = await Server.reach(guest, servedBy(workload));
  await server.load(strict({ keepAlive: true }), connections, 1);
  return { values: {}, output: (await server.finish()).output };
}

async function leastFor(lab: Lab, target: string, workload: Workload): Promise<number> {
  const attempt = (memoryMib: number, limitMs?: number): Promise<unknown> =>
    lab.trial(target, { label: `${memoryMib} MiB`, memoryMib, limitMs }, (guest) => serve(guest, workload));
  const startMs = performance.now();
  await attempt(lab.memoryMib);
  const limitMs = (performance.now() - startMs) * PATIENCE.factor + PATIENCE.extraMs;
  lab.step(`${targetLabel(target)} works in ${lab.memoryMib} MiB.`);
  return bisect(await lab.tooLittleMib(target), lab.memoryMib, async (memoryMib) => {
    const works = await attempt(memoryMib, limitMs).then(
      () => true,
      (error) => (isGuestFailure(error) ? false : Promise.reject(error)),
    );
    lab.step(`${targetLabel(target)} ${works ? "works" : "fails"} in ${memoryMib} MiB.`);
    return works;
  });
}

export const memory: Suite = {
  server: "optional",
  metrics: [LEAST_MEMORY],
  exploration: {
    steps: () => LIKELY_TRIALS,
    async explore(lab, workload) {
      const unsized = lab.targets.find((target) => !lab.offers(target, "least memory"));
      if (unsized) {
        throw new UnikilnError(
          "invalid_config",
          `The ${unsized} target is no guest, so the memory suite cannot size it. Leave it out.`,
        );
      }
      const samples: Record<string, number[]> = {};
      for (const target of lab.targets) samples[target] = [(await leastFor(lab, target, workload)) * MIB];
      return { metrics: [{ ...LEAST_MEMORY, samples, comparisons: [] }] };
    },
  },
};
