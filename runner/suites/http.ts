/** Requests a second over kept-alive connections, or latency at a fixed rate. */
import type { Guest } from "../guest/guest.ts";
import { httpClient } from "../http/client.ts";
import { type Load, ratePerSecond, Server } from "../http/load.ts";
import { strict } from "../http/strict.ts";
import { wrk, wrkVersion } from "../http/wrk.ts";
import { type Client, loadSuite, RATE } from "./load-suite.ts";
import { hindering, type MetricSpec, type Suite, servedBy, type Workload } from "./suite.ts";

export const STANDARD_CONNECTIONS = 30;
/** A server that finishes this much later than the schedule has not kept up. */
const KEPT_UP = 0.9;

export const REQUEST_RATE: MetricSpec = {
  name: "requests_per_second",
  label: "requests per second",
  ...RATE,
};

const LATENCY = { unit: "ms", better: "lower" } as const;
const P50: MetricSpec = { name: "latency_p50", label: "median latency", ...LATENCY };
const P90: MetricSpec = { name: "latency_p90", label: "90th percentile latency", ...LATENCY };
const P99: MetricSpec = { name: "latency_p99", label: "99th percentile latency", ...LATENCY };
const P999: MetricSpec = { name: "latency_p999", label: "99.9th percentile latency", ...LATENCY };
const CLOSED_LOOP = "Each target was loaded to its own limit, so these latencies are not compared.";

function latencies({ p50, p90, p99, p999, replies }: Load, isPaced: boolean): Record<string, number> {
  const tail = isPaced && p999 !== undefined && replies >= 1000;
  return {
    latency_p50: p50 / 1000,
    latency_p90: p90 / 1000,
    latency_p99: p99 / 1000,
    ...(tail && { latency_p999: p999 / 1000 }),
  };
}

async function connect(guest: Guest, workload: Workload): Promise<Client> {
  const { connections = STANDARD_CONNECTIONS, rate } = workload.settings;
  const generator = rate ? strict({ keepAlive: true, rate }) : wrk;
  const isPaced = rate !== undefined;
  const server = await Server.reach(guest, servedBy(workload));
  return {
    ...httpClient(server, { connections, keepAlive: true, generator, isPaced }),
    async measure(seconds) {
      const load = await server.load(generator, connections, seconds);
      const values = { requests_per_second: ratePerSecond(load), ...latencies(load, isPaced) };
      const warnings = [];
      if (!server.first.keepsAlive)
        warnings.push("The server closes each connection, so the rate includes connecting.");
      if (rate && ratePerSecond(load) < KEPT_UP * rate)
        warnings.push("The server fell behind the fixed rate, so its latencies are mostly time in a queue.");
      return { values, hindrances: hindering(values, load.hindrance), warnings };
    },
  };
}

/** Both targets get the same requests at the same times, so here the latencies are what is compared. */
const paced: Suite = loadSuite({
  operation: "request",
  metrics: [P99, P50, P90, P999, { ...REQUEST_RATE, note: "The rate was fixed, so it is not compared." }],
  connect,
});

export const http: Suite = loadSuite({
  isDefault: true,
  operation: "request",
  metrics: [REQUEST_RATE, ...[P50, P90, P99].map((spec) => ({ ...spec, note: CLOSED_LOOP }))],
  connect,
  versions: async () => ({ wrk: await wrkVersion() }),
  adapt: ({ rate }) => (rate ? paced : http),
});
