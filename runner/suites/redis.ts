/** Pipelined GET and SET, from redis-benchmark. */
import { saturationWarnings } from "../guest/generator.ts";
import { awaitAnswer } from "../http/probe.ts";
import { applyRedisLoad, redisBenchmarkVersion } from "../redis/redis-benchmark.ts";
import { boot, bootValues } from "./boot.ts";
import { MEMORY_IN_USE, RATE, STANDARD_CONNECTIONS } from "./http.ts";
import { type Suite, servedBy } from "./suite.ts";

const WARM_UP_REQUESTS = 10_000;
const LEAST_REQUESTS = 100_000;
/** It times in whole milliseconds, and a warm-up that takes under one seems endlessly fast. */
const MOST_PER_SECOND = 5e6;

export const redis: Suite = {
  server: "required",
  protocol: "redis",
  metrics: [
    { name: "get_per_second", label: "GET requests per second", ...RATE },
    { name: "set_per_second", label: "SET requests per second", ...RATE },
    MEMORY_IN_USE,
    ...boot.metrics,
  ],
  takes: ["connections", "durationSeconds"],
  standardSeconds: 1,
  async measure(guest, workload) {
    const { endpoint, timeoutSeconds, cpus } = servedBy(workload);
    const { connections = STANDARD_CONNECTIONS } = workload.settings;
    const { measureSeconds } = workload.load;
    const plan = {
      port: endpoint.port,
      connections,
      cpus,
      timeoutSeconds: 2 * (timeoutSeconds + measureSeconds),
    };
    const first = await awaitAnswer(guest, endpoint, timeoutSeconds);
    const warmUp = await applyRedisLoad(guest, { ...plan, requests: WARM_UP_REQUESTS });
    const requests = Math.max(LEAST_REQUESTS, Math.min(warmUp.get, MOST_PER_SECOND) * measureSeconds);
    const load = await applyRedisLoad(guest, { ...plan, requests });
    const memory = guest.memoryValues();
    await awaitAnswer(guest, endpoint, timeoutSeconds);
    return {
      values: {
        get_per_second: load.get,
        set_per_second: load.set,
        ...memory,
        ...(await bootValues(guest, first)),
      },
      output: `${warmUp.output}\n${load.output}`,
      warnings: saturationWarnings(load.utilisation),
    };
  },
  versions: async () => ({ "redis-benchmark": await redisBenchmarkVersion() }),
};
