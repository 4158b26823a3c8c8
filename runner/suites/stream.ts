/** Memory bandwidth, by STREAM's four loops. */
import { selfTimed } from "./self-timed.ts";
import type { MetricSpec, Suite } from "./suite.ts";

function loop(title: string): [MetricSpec, ...MetricSpec[]] {
  const name = title.toLowerCase();
  const time = (kind: string): MetricSpec => ({
    name: `${name}_${kind}`,
    label: `${kind} time for ${title}`,
    unit: "ms",
    better: "lower",
    detail: true,
  });
  return [
    { name, label: `${title} bandwidth`, unit: "B/s", better: "higher" },
    ...["mean", "least", "greatest"].map(time),
  ];
}

export const stream: Suite = selfTimed("stream", [
  ...loop("Triad"),
  ...["Copy", "Scale", "Add"].flatMap(loop),
]);
