/** Load from wrk. Its text and exit status mislead, so every figure comes from its hooks. */
import { luaString } from "../../core/escape.ts";
import { FIRST_EXTRA_FD, runChild } from "../../host/child.ts";
import { descriptorPath, shareBytes } from "../../host/sandbox.ts";
import { requireTool } from "../../host/tools.ts";
import { runGenerator } from "../guest/generator.ts";
import { type Generator, type LoadPlan, parseTotals } from "./load.ts";
import { encodeRequest, goodStatuses } from "./request.ts";

const GRACE_SECONDS = 30;

// Each thread counts in globals of its own. `os.clock` is the processor time of them all.
const HOOKS = `
local threads = {}
badStatuses, wrongBodies, otherBodies = 0, 0, 0
function setup(thread) table.insert(threads, thread) end
wrk.format = function() return REQUEST end
function response(status, _, body)
  if status < LEAST or status > GREATEST then badStatuses = badStatuses + 1
  elseif EXPECT and not body:find(EXPECT, 1, true) then wrongBodies = wrongBodies + 1
  elseif USUAL and body ~= USUAL then otherBodies = otherBodies + 1 end
end
function done(summary, latency)
  local function total(name)
    local sum = 0
    for _, thread in ipairs(threads) do sum = sum + thread:get(name) end
    return sum
  end
  local e = summary.errors
  io.write(string.format(
    '{"microseconds":%d,"replies":%d,"bytes":%d,"badStatuses":%d,"wrongBodies":%d,"otherBodies":%d,' ..
    '"socketErrors":%d,"p50":%d,"p90":%d,"p99":%d,"cpuSeconds":%f}\\n',
    summary.duration, summary.requests, summary.bytes, total("badStatuses"), total("wrongBodies"), total("otherBodies"),
    e.connect + e.read + e.write + e.timeout,
    latency:percentile(50), latency:percentile(90), latency:percentile(99), os.clock()))
end`;

function literal(value: Buffer | string | undefined): string {
  return value === undefined ? "nil" : luaString(Buffer.from(value));
}

function scriptOf({ endpoint, usual }: LoadPlan, host: string): string {
  return [
    `local REQUEST = ${literal(encodeRequest(endpoint, host))}`,
    `local EXPECT, USUAL = ${literal(endpoint.expect)}, ${literal(usual)}`,
    `local LEAST, GREATEST = ${goodStatuses(endpoint).join(", ")}`,
    HOOKS,
  ].join("\n");
}

export async function wrkVersion(): Promise<string> {
  const { stdout } = await runChild([requireTool("wrk"), "--version"]);
  return stdout.split(" ")[1] ?? "unknown";
}

export const wrk: Generator = async (guest, plan) => {
  const { endpoint, connections, seconds, cpus } = plan;
  // wrk rounds its connections down to a multiple of its threads.
  const threads = cpus.findLastIndex((_, index) => connections % (index + 1) === 0) + 1;
  const host = `${guest.address}:${endpoint.port}`;
  const command = [
    [requireTool("prlimit"), `--nofile=${connections + 64}:`],
    [requireTool("wrk"), "--threads", `${threads}`, "--connections", `${connections}`],
    ["--duration", `${seconds}s`, "--timeout", `${seconds + 1}s`, "--script", descriptorPath(FIRST_EXTRA_FD)],
    [`http://${host}${endpoint.path}`],
  ].flat();
  const script = await shareBytes(scriptOf(plan, host));
  const { stdout, stderr, timedOut, usage } = await runGenerator(guest, command, cpus.slice(-threads), {
    extra: [script.fd],
    timeoutMs: (seconds + GRACE_SECONDS) * 1000,
  }).finally(() => script.close());

  const totals = parseTotals(stdout);
  if (!totals) return `wrk could not run (${timedOut ? "it did not end" : stderr.trim()})`;
  const own = (totals.cpuSeconds * 1e6) / totals.microseconds / threads;
  return { ...totals, usage: { ...usage, own }, output: stdout + stderr };
};
