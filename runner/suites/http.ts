/** Requests a second over kept-alive connections, or latency at a fixed rate. */
import type { Guest } from "../guest/guest.ts";
import { fastestFor, httpClient } from "../http/client.ts";
import { type Load, ratePerSecond, Server } from "../http/load.ts";
import { isVaried } from "../http/mix.ts";
import { CLOSED_LOOP, specsOfEach, valuesOfEach } from "../http/mix-figures.ts";
import { strict } from "../http/strict.ts";
import { wrkVersion } from "../http/wrk.ts";
import { requestOf } from "../workload.ts";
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
  const generator = rate ? strict({ keepAlive: true, rate }) : fastestFor(servedBy(workload).endpoint);
  const isPaced = rate !== undefined;
  const server = await Server.reach(guest, servedBy(workload));
  return {
    ...httpClient(server, { connections, keepAlive: true, generator, isPaced }),
    async measure(seconds) {
      const load = await server.load(generator, connections, seconds);
      const values = {
        requests_per_second: ratePerSecond(load),
        ...latencies(load, isPaced),
        ...valuesOfEach(load),
      };
      const warnings = [];
      if (!server.first.keepsAlive)
        warnings.push("The server closes each connection, so the rate includes connecting.");
      if (rate && ratePerSecond(load) < KEPT_UP * rate)
        warnings.push("The server fell behind the fixed rate, so its latencies are mostly time in a queue.");
      return { values, hindrances: hindering(values, load.hindrance), warnings };
    },
  };
}

/** At a fixed rate both targets get the same requests at the same times, so the latencies are what is compared. */
const PACED: Suite["metrics"] = [
  P99,
  P50,
  P90,
  P999,
  { ...REQUEST_RATE, note: "The rate was fixed, so it is not compared." },
];
const UNPACED: Suite["metrics"] = [
  REQUEST_RATE,
  ...[P50, P90, P99].map((spec) => ({ ...spec, note: CLOSED_LOOP })),
];

export const http: Suite = loadSuite({
  isDefault: true,
  operation: "request",
  metrics: UNPACED,
  connect,
  adapt: (settings) =>
    loadSuite({
      operation: "request",
      metrics: [...(settings.rate ? PACED : UNPACED), ...specsOfEach(settings)],
      connect,
      versions:
        settings.rate || isVaried(requestOf(undefined, settings))
          ? undefined
          : async () => ({ wrk: await wrkVersion() }),
    }),
});
