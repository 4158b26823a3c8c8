/** Load from redis-benchmark. It stops at an error reply, and waits for ever for one that does not come. */
import { type Finished, runChild } from "../../host/child.ts";
import { requireTool } from "../../host/tools.ts";
import { guestFailure } from "../guest/failures.ts";
import { runGenerator, type Usage } from "../guest/generator.ts";
import type { Guest } from "../guest/guest.ts";

export const PIPELINE = 16;

export interface RedisPlan {
  port: number;
  connections: number;
  /** Of each command. */
  requests: number;
  timeoutSeconds: number;
  cpus: number[];
}

/** Requests a second. */
export interface Rates {
  get: number;
  set: number;
}

export async function redisBenchmarkVersion(): Promise<string> {
  return (await runChild([requireTool("redis-benchmark"), "--version"])).stdout.split(/\s/)[1] ?? "unknown";
}

/** The rates, or why there are none. */
export function parseRedisBenchmark({ exitCode, timedOut, stdout, stderr }: Finished): Rates | string {
  const [set = 0, get = 0] = ["SET", "GET"].map((command) =>
    Number(new RegExp(`^"${command}","([\\d.]+)"`, "m").exec(stdout)?.[1]),
  );
  if (timedOut) return "the server stopped answering";
  if (exitCode === 0 && set > 0 && get > 0) return { get, set };
  return stderr.trim().split("\n").at(-1) || "redis-benchmark gave no rate";
}

export async function applyRedisLoad(
  guest: Guest,
  { port, connections, requests, timeoutSeconds, cpus }: RedisPlan,
): Promise<Rates & { usage: Usage; output: string }> {
  // It counts whole pipelines.
  const count = Math.ceil(requests / PIPELINE) * PIPELINE;
  const command = [
    [requireTool("redis-benchmark"), "-h", guest.address, "-p", `${port}`, "--csv", "-t", "set,get"],
    ["-c", `${connections}`, "-P", `${PIPELINE}`, "-n", `${count}`],
  ].flat();
  // It has one thread, so one core shows how busy it is.
  const run = await runGenerator(guest, command, cpus.slice(-1), { timeoutMs: timeoutSeconds * 1000 });
  const rates = parseRedisBenchmark(run);
  if (typeof rates !== "string") return { ...rates, usage: run.usage, output: run.stdout + run.stderr };
  throw guestFailure(
    guest,
    "bad_response",
    `The load failed: ${rates}. Errors are not throughput, so there is no result.`,
  );
}
