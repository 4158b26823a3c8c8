/** Pipelined GET and SET, from redis-benchmark. */
import type { Answer } from "../answers.ts";
import { whileWatching } from "../contention.ts";
import {
  applyRedisLoad,
  PIPELINE,
  type RedisPlan,
  redisBenchmarkVersion,
} from "../generators/redis-benchmark.ts";
import { saturation } from "../guest/generator.ts";
import type { Guest } from "../guest/guest.ts";
import { awaitAnswer } from "../http/probe.ts";
import { readBack } from "../protocols/redis.ts";
import { STANDARD_CONNECTIONS } from "./http.ts";
import { type Client, loadSuite, RATE } from "./load-suite.ts";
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

async function connect(guest: Guest, workload: Workload): Promise<Client> {
  const { endpoint, timeoutSeconds, guestCpus } = servedBy(workload);
  const plan = planOf(workload);
  const first = await awaitAnswer(guest, endpoint, timeoutSeconds);
  const outputs: string[] = [];
  let warmRate = 0;
  return {
    firstAnswerAtMs: first.atMs,
    async warmUp(seconds) {
      const { rate, output } = await warmUp(guest, workload, seconds);
      outputs.push(output);
      warmRate = rate;
      return { speed: rate };
    },
    async measure(seconds) {
      const requests = Math.max(Math.min(LEAST.requests, warmRate * LEAST.seconds), warmRate * seconds);
      const { outcome: load, wasDisturbed } = await whileWatching(guest, guestCpus, () =>
        applyRedisLoad(guest, { ...plan, requests }),
      );
      outputs.push(load.output);
      const values = { get_per_second: load.get, set_per_second: load.set };
      return { values, hindrances: hindering(values, wasDisturbed ? "contention" : saturation(load.usage)) };
    },
    // Half of the commands are SET, and half GET.
    batch: 2 * plan.connections * PIPELINE,
    async perform(commands) {
      outputs.push((await applyRedisLoad(guest, { ...plan, requests: commands / 2 })).output);
      return commands;
    },
    async finish() {
      const answers = [await storedValue(guest, plan)];
      await awaitAnswer(guest, endpoint, timeoutSeconds);
      return { output: outputs.join("\n"), answers };
    },
  };
}

export const redis: Suite = loadSuite({
  protocol: "redis",
  isDefault: true,
  operation: "command",
  metrics: [
    { name: "get_per_second", label: "GET requests per second", ...RATE },
    { name: "set_per_second", label: "SET requests per second", ...RATE },
  ],
  standardSeconds: 1,
  connect,
  versions: async () => ({ "redis-benchmark": await redisBenchmarkVersion() }),
});
