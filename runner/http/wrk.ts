/** Load from wrk. Its text and exit status mislead, so every figure comes from its `done` hook. */
import { z } from "zod";
import { UnikilnError } from "../../core/errors.ts";
import { FIRST_EXTRA_FD, runChild } from "../../host/child.ts";
import { pinned } from "../../host/cpus.ts";
import { descriptorPath, shareBytes } from "../../host/sandbox.ts";
import { requireTool } from "../../host/tools.ts";
import type { Guest } from "../guest/guest.ts";
import type { Endpoint } from "./probe.ts";

/** wrk rounds this down to a multiple of its threads, of which there are one to three. */
export const CONNECTIONS = 30;
const GRACE_SECONDS = 30;

// `os.clock` is the processor time of all wrk's threads. `errors.status` counts statuses of 400 and above.
const SCRIPT = `
function done(summary, latency)
  local e = summary.errors
  io.write(string.format(
    '{"microseconds":%d,"replies":%d,"bytes":%d,"badStatuses":%d,"socketErrors":%d,"p50":%d,"p99":%d,"cpuSeconds":%f}\\n',
    summary.duration, summary.requests, summary.bytes, e.status, e.connect + e.read + e.write + e.timeout,
    latency:percentile(50), latency:percentile(99), os.clock()))
end`;

const Totals = z.object({
  microseconds: z.number().positive(),
  /** Whole replies, good or bad. */
  replies: z.number(),
  bytes: z.number(),
  badStatuses: z.number(),
  socketErrors: z.number(),
  /** Latencies, in microseconds. */
  p50: z.number(),
  p99: z.number(),
  cpuSeconds: z.number(),
});

export interface Load extends z.infer<typeof Totals> {
  /** The share of its processors that wrk used. */
  utilisation: number;
  output: string;
}

export async function wrkVersion(): Promise<string> {
  const { stdout } = await runChild([requireTool("wrk"), "--version"]);
  return stdout.split(" ")[1] ?? "unknown";
}

/** One thread on each of `cpus`. */
export async function applyLoad(
  guest: Guest,
  { port, path }: Endpoint,
  seconds: number,
  cpus: number[],
): Promise<Load> {
  const limitSeconds = seconds + GRACE_SECONDS;
  const command = [
    [requireTool("wrk"), "--threads", `${cpus.length}`, "--connections", `${CONNECTIONS}`],
    ["--duration", `${seconds}s`, "--timeout", `${seconds + 1}s`, "--script", descriptorPath(FIRST_EXTRA_FD)],
    [`http://${guest.address}:${port}${path}`],
  ].flat();
  const script = await shareBytes(SCRIPT);
  const { stdout, stderr, timedOut } = await guest
    .run(pinned(command, cpus), { extra: [script.fd], timeoutMs: limitSeconds * 1000 })
    .finally(() => script.close());

  const line = stdout.split("\n").findLast((text) => text.startsWith("{"));
  if (!line) {
    const why = timedOut ? `it did not end in ${limitSeconds} s` : stderr.trim();
    const message = `The server stopped taking connections, so wrk could not run (${why}). Its console output may say why.`;
    throw new UnikilnError("bad_response", message, { console: guest.console.text() });
  }
  const totals = Totals.parse(JSON.parse(line));
  const utilisation = (totals.cpuSeconds * 1e6) / totals.microseconds / cpus.length;
  return { ...totals, utilisation, output: stdout + stderr };
}
