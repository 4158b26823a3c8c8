/** The figures of each request in a mix, for the suites that time one. */
import type { RunSettings } from "../../core/config.ts";
import { REQUEST_FIGURES, type RequestFigure, requestMetricName } from "../../core/mix.ts";
import { type LoadSuite, loadSuite } from "../suites/load-suite.ts";
import type { MetricSpec, Suite } from "../suites/suite.ts";
import { type Load, ratePerSecond } from "./load.ts";

export const CLOSED_LOOP = "Each target was loaded to its own limit, so these latencies are not compared.";

/** Empty unless there is a mix. A request that was never sent has no latency. */
export function valuesOfEach({ byRequest = [], microseconds }: Load): Record<string, number> {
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

export function specsOfEach({ requests = [], rate }: Pick<RunSettings, "requests" | "rate">): MetricSpec[] {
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

/** For a suite that has no fixed rate, and whose `measure` gives {@link valuesOfEach}. */
export function suiteWithMixFigures(suite: LoadSuite): Suite {
  return loadSuite({
    ...suite,
    adapt: ({ requests }) =>
      loadSuite({ ...suite, metrics: [...suite.metrics, ...specsOfEach({ requests })] }),
  });
}
