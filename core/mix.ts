/** The figures of each request in a mix. Their names hold only the request's number, so strangers may see them. */
import type { Result } from "./result.ts";

export const REQUEST_FIGURES = {
  per_second: { label: "requests per second", unit: "1/s", better: "higher" },
  latency_p50: { label: "median latency", unit: "ms", better: "lower" },
  latency_p99: { label: "99th percentile latency", unit: "ms", better: "lower" },
} as const;
export type RequestFigure = keyof typeof REQUEST_FIGURES;

/** `request_1_latency_p50`, for the first. */
export function requestMetricName(index: number, figure: string): string {
  return `request_${index + 1}_${figure}`;
}

/** "Request 2 (order) is POST /orders, 25% of the mix." */
export function describeMix(requests: NonNullable<Result["requests"]>): string[] {
  const total = requests.reduce((sum, { weight }) => sum + weight, 0);
  return requests.map(({ name, method, path, weight }, index) => {
    const share = Number(((100 * weight) / total).toPrecision(3));
    return `Request ${index + 1}${name ? ` (${name})` : ""} is ${method} ${path}, ${share}% of the mix.`;
  });
}
