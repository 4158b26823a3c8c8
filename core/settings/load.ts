/** The settings that say how hard and how long a server is loaded. */
import { z } from "zod";
import { RULE_COUNTS } from "../router/curves.ts";
import { SUITE_FACTS, SuiteName } from "../suites.ts";
import { setting } from "./setting.ts";
import { allDiffer, shortName, wholeNumber } from "./values.ts";

const LOAD_SUITES = SuiteName.options.filter((name) => SUITE_FACTS[name].loadsServer);

const Connections = wholeNumber(1, 19_000);
const Seconds = wholeNumber(1, 600);

export const LOAD = {
  connections: setting({
    schema: Connections,
    whenAbsent: "the suite's",
    group: "load",
    label: "Connections",
    help: "How many connections the load keeps open.",
    flag: "--connections <n>",
    suites: [...LOAD_SUITES, "memory"],
    condition: true,
    ranked: false,
  }),
  durationSeconds: setting({
    schema: Seconds,
    whenAbsent: "the suite's",
    group: "load",
    label: "Duration",
    unit: "s",
    help: "How long each sample is measured.",
    details: "Left out, it is longer for a slow server.",
    flag: "--duration <seconds>",
    suites: [...LOAD_SUITES, "firewall"],
    condition: true,
    ranked: false,
  }),
  warmUpSeconds: setting({
    schema: Seconds,
    whenAbsent: "until the rate is steady",
    group: "load",
    label: "Warm-up",
    unit: "s",
    help: "How long a server is loaded before it is measured.",
    details: "See [the method](method.md#warm-up-and-window).",
    flag: "--warm-up <seconds>",
    suites: LOAD_SUITES,
    condition: true,
    ranked: false,
  }),
  rate: setting({
    schema: wholeNumber(1, 100_000),
    whenAbsent: "as fast as it answers",
    group: "load",
    label: "Fixed rate",
    unit: "requests/s",
    help: "A fixed number of requests a second, to compare latencies.",
    details: "The headline becomes the 99th percentile latency.",
    flag: "--rate <n>",
    suites: ["http"],
    condition: true,
    ranked: false,
  }),
  levels: setting({
    schema: z.array(Connections).min(1, "must not be empty").max(20, "must have at most 20 items"),
    whenAbsent: "the suite's",
    group: "load",
    label: "Levels",
    help: "The connections at each point of a sweep.",
    flag: "--levels <n,n>",
    yaml: false,
    suites: ["concurrency"],
    condition: true,
    ranked: false,
  }),
  keepAlive: setting({
    schema: z.boolean(),
    whenAbsent: "both",
    group: "load",
    label: "Keep-alive",
    help: "Whether a sweep keeps its connections alive.",
    choices: { true: "Sweep only with keep-alive", false: "Sweep only without it" },
    flag: ["--keep-alive", "--no-keep-alive"],
    yaml: false,
    suites: ["concurrency"],
    condition: true,
    ranked: false,
  }),
  ruleCounts: setting({
    schema: z
      .array(z.literal(RULE_COUNTS, `must be among ${RULE_COUNTS.join(", ")}`))
      .min(1, "must not be empty")
      .max(RULE_COUNTS.length, `must have at most ${RULE_COUNTS.length} items`)
      .refine((counts) => counts.some((count) => count > 0), "must hold a number above 0"),
    whenAbsent: RULE_COUNTS.slice(1).join(","),
    group: "load",
    label: "Rule counts",
    help: "Which of the firewall's numbers of rules to measure, besides none.",
    flag: "--rule-counts <n,n>",
    yaml: false,
    suites: ["firewall"],
    condition: true,
    ranked: false,
  }),
  nat: setting({
    schema: z.boolean(),
    group: "load",
    label: "NAT",
    help: "Measures a router as it masquerades, in place of its filtering.",
    flag: "--nat",
    yaml: false,
    suites: ["firewall"],
    condition: true,
    ranked: false,
  }),
  through: setting({
    schema: z
      .array(z.string().regex(/^[\w.-]{1,15}$/, "must be a name like eth0"))
      .length(2, "must name two interfaces")
      .refine(allDiffer, "must name two interfaces"),
    group: "load",
    label: "Through",
    help: "Measures a router's own rules, with traffic from the first of these interfaces to the second.",
    example: "[inside, outside]",
    flag: "--through <in,out>",
    yaml: false,
    suites: ["firewall"],
    condition: true,
    ranked: false,
  }),
  forms: setting({
    schema: z
      .array(shortName)
      .min(1, "must not be empty")
      .max(10, "must have at most 10 items")
      .refine(allDiffer, "must name each form once"),
    group: "load",
    label: "Forms",
    help: "Values for the program's variable FORM.",
    details: "A sweep has a curve for each, and all else takes the first.",
    example: "[epoll, poll]",
    flag: "--forms <a,b>",
    condition: true,
    ranked: true,
  }),
};
