/** Requests a second over kept-alive connections, or latency at a fixed rate. */

import type { RunSettings } from "../../core/config.ts";
import { REQUEST_FIGURES, type RequestFigure, requestMetricName } from "../../core/mix.ts";
import type { Guest } from "../guest/guest.ts";
import { fastestFor, httpClient } from "../http/client.ts";
import { type Load, ratePerSecond, Server } from "../http/load.ts";
import { isVaried } from "../http/mix.ts";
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

/** The figures of each request of a mix. One that was never sent has no latency. */
function valuesOfEach({ byRequest = [], microseconds }: Load): Record<string, number> {
  const values = (byRequest.length > 1 ? byRequest : []).flatMap(({ replies, p50, p99 }, index) => {
    const figures: Partial<Record<RequestFigure, number>> = {
      per_second: ratePerSecond({ replies, microseconds }),
      ...(replies > 0 && { latency_p50: p50 / 1000, latency_p99: p99 / 1000 }),
    };
    return Object.entries(figures).map(
      ([figure, value]) => [requestMetricName(index, figure), value] as const,
    );
  });
  return Object.fromEntries(values);
}

/** The weights fix each request's share of the rate, so its own rate says nothing new. */
const SHARE_OF_RATE = "A request's rate follows from its weight, so it is not compared.";

function specsOfEach({ requests = [], rate }: RunSettings): MetricSpec[] {
  return requests.flatMap((_, index) =>
    Object.entries(REQUEST_FIGURES).map(([figure, spec]) => ({
      ...spec,
      name: requestMetricName(index, figure),
      label: `${spec.label} of request ${index + 1}`,
      detail: true,
      note: figure === "per_second" ? SHARE_OF_RATE : rate ? undefined : CLOSED_LOOP,
    })),
  );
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
