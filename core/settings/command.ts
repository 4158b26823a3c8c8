/** The settings of a load that is the user's own command, for any protocol. */
import { z } from "zod";
import { type Surroundings, setting } from "./setting.ts";
import { KIB, MetricName, oneOf, text } from "./values.ts";

const MAX_METRICS = 16;

function patternFault(source: string): string | undefined {
  try {
    new RegExp(source);
    return undefined;
  } catch (error) {
    return (error as Error).message.replace(/.*: /s, "").toLowerCase();
  }
}

const Pattern = text
  .min(1, "must not be empty")
  .max(KIB, "must be at most 1,024 characters")
  .refine((source) => !patternFault(source), {
    error: ({ input }) =>
      `must be a regular expression in JavaScript's syntax (${patternFault(String(input))})`,
  });

function unlessMetrics(names: string[], { settings: { metrics } }: Surroundings): string | undefined {
  const unknown = names.find((name) => !Object.hasOwn(metrics ?? {}, name));
  return (
    unknown &&
    `must name one of the metrics, and "${unknown}" is none. Add it, as in --metric ${unknown}=REGEX`
  );
}

function unlessLoad(_: unknown, { settings }: Surroundings): string | undefined {
  return settings.load === undefined
    ? "must go with a load command. Give one, as in --load COMMAND"
    : undefined;
}

/** None of these is in unikiln.yaml: the folder that `bench` is given may be someone else's, and must not run a command here. */
export const COMMAND = {
  load: setting({
    schema: text.regex(/\S/, "must not be empty").max(8 * KIB, "must be at most 8 KiB"),
    replaces: ["suite", "protocol", "requests"],
    conflict(_, { settings: { suite = "command", protocol, requests, metrics } }) {
      if (suite !== "command")
        return `must not go with the ${suite} suite, which has its own load. Leave one out`;
      if (protocol ?? requests)
        return "must not go with a protocol or requests, since the command chooses what to send";
      if (Object.keys(metrics ?? {}).length > 0) return undefined;
      return "must go with a metric to read from its output, as in --metric 'tps=tps = ([0-9.]+)'";
    },
    group: "command",
    label: "Load command",
    help: "A shell command that loads the server at $UNIKILN_HOST and $UNIKILN_PORT, for about $UNIKILN_SECONDS.",
    details: "See [a load of your own](workloads.md#a-load-of-your-own).",
    notation: "document",
    flag: "--load <command>",
    yaml: false,
    condition: true,
    ranked: false,
  }),
  metrics: setting({
    schema: z
      .record(MetricName, Pattern)
      .refine((all) => Object.keys(all).length <= MAX_METRICS, `must have at most ${MAX_METRICS} items`),
    conflict: unlessLoad,
    group: "command",
    label: "Metrics",
    help: "Figures to read from the command's output, each by a regular expression whose first group is the number.",
    details: "The first is the headline.",
    notation: "pairs",
    flag: "--metric <name=regex>",
    yaml: false,
    condition: true,
    ranked: false,
  }),
  better: setting({
    schema: z.record(MetricName, oneOf({ higher: true, lower: true })),
    whenAbsent: "higher, unless the name speaks of time or errors",
    conflict: (better, surroundings) => unlessMetrics(Object.keys(better), surroundings),
    group: "command",
    label: "Which way is better",
    term: "directions",
    help: "For a metric, whether higher or lower is better.",
    flag: "--better <name=higher|lower>",
    yaml: false,
    condition: true,
    ranked: false,
  }),
  operations: setting({
    schema: MetricName,
    conflict: (name, surroundings) => unlessMetrics([name], surroundings),
    group: "command",
    label: "Count of operations",
    help: "The metric that says how many operations the command completed, so that instructions can be counted for each.",
    flag: "--operations <name>",
    yaml: false,
    condition: true,
    ranked: false,
  }),
  udp: setting({
    schema: z.boolean(),
    conflict: unlessLoad,
    group: "command",
    label: "The server speaks only UDP",
    term: "UDP",
    help: "Says that the server has no TCP port. The load command is then tried until it first succeeds.",
    details: "It needs `port`.",
    flag: "--udp",
    yaml: false,
    condition: false,
    ranked: false,
  }),
  loadBuild: setting({
    schema: z.uuid("must be the id of a build"),
    conflict: unlessLoad,
    group: "command",
    label: "The command's files",
    term: "build of the load",
    help: "The id of a build that has succeeded. The command runs among its image's files, and sees no others.",
    details: "A service needs it. `--load-from INPUT` makes that build.",
    relatedFlags: ["--load-from"],
    yaml: false,
    // Each submission makes a new one.
    condition: false,
    ranked: false,
  }),
};
