/** Kernel work from one process, and from two at once. catalog/scaling has the method. */
import { selfTimed } from "./self-timed.ts";
import type { MetricSpec, Suite } from "./suite.ts";

function rate(name: string, label: string): MetricSpec {
  return { name, label, unit: "1/s", better: "higher" };
}

function scaled(name: string, words: string): [MetricSpec, ...MetricSpec[]] {
  return [
    rate(`${name}_two`, `${words} per second from two processes`),
    rate(`${name}_one`, `${words} per second from one process`),
    {
      name: `${name}_ratio`,
      label: `${words} from two processes over one`,
      unit: "×",
      better: "higher",
      note: "It is each target's own ratio. Compare the rates.",
    },
  ];
}

// The program works for a fixed time, so a count of its instructions would mean nothing.
const { counting: _, ...timed } = selfTimed("scaling", [
  ...scaled("fork", "forks"),
  ...scaled("tcp", "loopback TCP round trips"),
  ...scaled("files", "small files"),
  ...scaled("pages", "scattered first writes"),
  rate("exec_one", "execs per second from one process"),
  rate("pipe_one", "pipe round trips per second"),
]);

export const scaling: Suite = timed;
