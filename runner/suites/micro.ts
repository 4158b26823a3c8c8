/** The cost of two system calls, an allocation and a page fault. */
import { selfTimed } from "./self-timed.ts";
import type { MetricSpec, Suite } from "./suite.ts";

function cost(name: string, words: string): [MetricSpec, MetricSpec] {
  return [
    { name, label: `time for ${words}`, unit: "ns", better: "lower" },
    { name: `${name}_cycles`, label: `cycles for ${words}`, unit: "cycles", better: "lower", detail: true },
  ];
}

export const micro: Suite = selfTimed("micro", [
  ...cost("getpid", "getpid"),
  ...cost("sched_yield", "sched_yield"),
  ...cost("allocation", "allocating 1 MiB"),
  ...cost("first_write", "the first write to a page"),
]);
