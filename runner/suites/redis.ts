/** Pipelined GET and SET, from redis-benchmark. */
import type { Answer } from "../answers.ts";
import { whileWatching } from "../contention.ts";
import { saturation } from "../guest/generator.ts";
import type { Guest } from "../guest/guest.ts";
import { awaitAnswer } from "../http/probe.ts";
import { readBack } from "../redis/ping.ts";
import { applyRedisLoad, type RedisPlan, redisBenchmarkVersion } from "../redis/redis-benchmark.ts";
import { boot, bootValues } from "./boot.ts";
import { MEMORY_IN_USE, RATE, STANDARD_CONNECTIONS } from "./http.ts";
import { hindering, type Suite, servedBy, type Workload } from "./suite.ts";

const FIRST_REQUESTS = 2000;
/** Of each command, unless the server is so slow that they would take longer than `seconds`. */
const LEAST = { requests: 100_000, seconds: 10 };
/** It times in whole milliseconds, and a load that takes under one seems endlessly fast. */
const MOST_PER_SECOND = 5e6;

function planOf(workload: Workload): Omit<RedisPlan, "requests"> {
  const { endpoint, timeoutSeconds, cpus } = servedBy(workload);
  const { connections = STANDARD_CONNECTIONS } = workload.settings;
  const longestSeconds = Math.max(LEAST.seconds, workload.load.measureSeconds);
  return { port: endpoint.port, connections, cpus, timeoutSeconds: 2 * (timeoutSeconds + longestSeconds) };
}

/** Loads the server for about that long. redis-benchmark takes no time, so each count comes from the last rate. */
async function warmUp(
  guest: Guest,
  workload: Workload,
  seconds: number,
): Promise<{ rate: number; output: string }> {
  const endMs = performance.now() + seconds * 1000;
  for (let requests = FIRST_REQUESTS; ; ) {
    const { get, set, output } = await applyRedisLoad(guest, { ...planOf(workload), requests });
    const secondsLeft = (endMs - performance.now()) / 1000;
    if (secondsLeft < 0.25) return { rate: Math.min(get, MOST_PER_SECOND), output };
    requests = (Math.min(get, set, MOST_PER_SECOND) * Math.min(1, secondsLeft)) / 2;
  }
}

async function storedValue(
  guest: Guest,
  { port, timeoutSeconds }: Omit<RedisPlan, "requests">,
): Promise<Answer> {
  const reply = await guest
    .connect(port)
    .then((socket) => readBack(socket, timeoutSeconds * 1000))
    .catch(() => "No reply");
  const text = guest.console.redact(reply);
  return { of: "reply", text, bytes: Buffer.byteLength(reply), digest: text };
}

export const redis: Suite = {
  server: "required",
  protocol: "redis",
  metrics: [
    { name: "get_per_second", label: "GET requests per second", ...RATE },
    { name: "set_per_second", label: "SET requests per second", ...RATE },
    MEMORY_IN_USE,
    ...boot.metrics,
  ],
  takes: ["connections", "durationSeconds", "warmUpSeconds"],
  standardSeconds: 1,
  async loader(guest, workload) {
    await awaitAnswer(guest, servedBy(workload).endpoint, workload.timeoutSeconds);
    return async (seconds) => ({ speed: (await warmUp(guest, workload, seconds)).rate });
  },
  async measure(guest, workload) {
    const { endpoint, timeoutSeconds, guestCpus } = servedBy(workload);
    const plan = planOf(workload);
    const first = await awaitAnswer(guest, endpoint, timeoutSeconds);
    const { rate, output } = await warmUp(guest, workload, workload.load.warmUpSeconds);
    const least = Math.min(LEAST.requests, rate * LEAST.seconds);
    const requests = Math.max(least, rate * workload.load.measureSeconds);
    const { outcome: load, wasDisturbed } = await whileWatching(guest, guestCpus, () =>
      applyRedisLoad(guest, { ...plan, requests }),
    );
    const memory = guest.memoryValues();
    const answers = [await storedValue(guest, plan)];
    await awaitAnswer(guest, endpoint, timeoutSeconds);
    const rates = { get_per_second: load.get, set_per_second: load.set };
    return {
      values: { ...rates, ...memory, ...(await bootValues(guest, first)) },
      hindrances: hindering(rates, wasDisturbed ? "contention" : saturation(load.usage)),
      output: `${output}\n${load.output}`,
      answers,
    };
  },
  versions: async () => ({ "redis-benchmark": await redisBenchmarkVersion() }),
};
