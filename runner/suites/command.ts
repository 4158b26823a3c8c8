/** Whatever figures the user's own load command prints, for a server of any protocol. */
import type { RunSettings } from "../../core/config.ts";
import { invalidConfig, UnikilnError } from "../../core/errors.ts";
import { COUNT_METRIC } from "../../core/result.ts";
import { KERNEL_METRIC, PROGRAM_METRIC } from "../../core/split.ts";
import { readFigures, specsOf } from "../command/figures.ts";
import { whileWatching } from "../contention.ts";
import { guestFailure } from "../guest/failures.ts";
import { saturation, type Usage } from "../guest/generator.ts";
import type { Guest } from "../guest/guest.ts";
import { awaitAnswer } from "../http/probe.ts";
import { boot } from "./boot.ts";
import { STANDARD_CONNECTIONS } from "./http.ts";
import { type Client, loadSuite, MEMORY_IN_USE } from "./load-suite.ts";
import { hindering, type MetricSpec, type Suite, servedBy, type Workload } from "./suite.ts";

const STANDARD_SECONDS = 3;
const RETRY_MS = 200;
/** Of each output, for the patterns to search, for the raw data, and for an error to quote. */
const KEPT = { searched: 1 << 20, raw: 16 << 10, quoted: 1000 };

const OWN_METRICS = [
  COUNT_METRIC,
  PROGRAM_METRIC,
  KERNEL_METRIC,
  "image_size",
  ...[MEMORY_IN_USE, ...boot.metrics].map(({ name }) => name),
];

/** The command, and a server that has been found listening. */
class CommandLoad {
  readonly outputs: string[] = [];

  constructor(
    private readonly guest: Guest,
    private readonly workload: Workload,
  ) {}

  /** Runs the command to its end. Throws unless it succeeds and prints every figure. */
  async run(seconds: number): Promise<{ values: Record<string, number>; usage: Usage }> {
    const { guest, workload } = this;
    const { endpoint, timeoutSeconds, cpus } = servedBy(workload);
    const { load: script = "", metrics = {}, connections = STANDARD_CONNECTIONS } = workload.settings;
    if (!workload.loadPlace)
      throw invalidConfig("This run has no files for its load command. Give `loadBuild`.");
    const variables = {
      UNIKILN_HOST: guest.address,
      UNIKILN_PORT: `${endpoint.port}`,
      UNIKILN_SECONDS: `${seconds}`,
      UNIKILN_CONNECTIONS: `${connections}`,
      UNIKILN_ROUND: `${this.outputs.length + 1}`,
    };
    const limitSeconds = seconds + timeoutSeconds;
    const finished = await workload.loadPlace(guest, {
      script,
      variables,
      cpus,
      timeoutMs: limitSeconds * 1000,
    });
    const outputs = [finished.stdout, finished.stderr].map((output) => output.slice(-KEPT.searched));
    const printed = guest.console.redact(outputs.join(""));
    this.outputs.push(`Round ${variables.UNIKILN_ROUND}, for ${seconds} s:\n${printed.slice(-KEPT.raw)}`);

    const failure = (cause: string): UnikilnError => {
      const quote = printed.trim()
        ? `It printed:\n${printed.trim().slice(-KEPT.quoted)}`
        : "It printed nothing.";
      return guestFailure(guest, "bad_response", `${cause}. ${quote}`);
    };
    if (finished.timedOut)
      throw failure(
        `The load command did not end in ${limitSeconds} s. Make it stop after $UNIKILN_SECONDS, or raise the time limit`,
      );
    if (finished.exitCode !== 0)
      throw failure(
        `The load command failed with ${finished.signal ?? `status ${finished.exitCode}`}, so there is no figure`,
      );
    const values = readFigures(metrics, outputs);
    if (typeof values === "string") throw failure(`The load command's output ${values}`);
    return { values, usage: finished.usage };
  }

  /** Nothing else shows when a UDP server is ready. */
  async runUntilItSucceeds(): Promise<void> {
    const deadline = performance.now() + this.workload.timeoutSeconds * 1000;
    for (;;) {
      try {
        return void (await this.run(1));
      } catch (error) {
        const isRefused = error instanceof UnikilnError && error.code === "bad_response";
        if (!isRefused || performance.now() > deadline) throw error;
      }
      await this.guest.until(() => undefined, RETRY_MS);
    }
  }
}

async function connect(guest: Guest, workload: Workload): Promise<Client> {
  const { endpoint, timeoutSeconds, guestCpus } = servedBy(workload);
  const { operations = "" } = workload.settings;
  const first = await awaitAnswer(guest, endpoint, timeoutSeconds);
  const load = new CommandLoad(guest, workload);
  const isSilent = endpoint.protocol === "udp";
  if (isSilent) await load.runUntilItSucceeds();
  return {
    firstAnswerAtMs: isSilent ? undefined : first.atMs,
    warmUp: (seconds) => load.run(seconds).then(() => undefined),
    async measure(seconds) {
      const { outcome, wasDisturbed } = await whileWatching(guest, guestCpus, () => load.run(seconds));
      const { values, usage } = outcome;
      return { values, hindrances: hindering(values, wasDisturbed ? "contention" : saturation(usage)) };
    },
    async perform() {
      const done = (await load.run(workload.load.measureSeconds)).values[operations];
      if (done) return done;
      throw guestFailure(
        guest,
        "bad_response",
        "The load command completed no operation, so there is no count.",
      );
    },
    async finish() {
      await awaitAnswer(guest, endpoint, timeoutSeconds);
      return { output: load.outputs.join("\n") };
    },
  };
}

function prepare(settings: RunSettings): RunSettings {
  const { load, metrics = {}, measure, operations, udp, port } = settings;
  if (load === undefined)
    throw invalidConfig("The command suite needs a load. Give --load COMMAND and --metric NAME=REGEX.");
  const taken = OWN_METRICS.find((name) => Object.hasOwn(metrics, name));
  if (taken) throw invalidConfig(`The metric ${taken} is one of Unikiln's own. Give yours another name.`);
  if (measure === "instructions" && operations === undefined) {
    const remedy = "Give a metric for how many operations it completed, and name that in --operations.";
    throw invalidConfig(`Instructions are counted for each operation of the load command. ${remedy}`);
  }
  if (udp && port === undefined)
    throw invalidConfig("A trial boot cannot find the port of a UDP server. Give it with --port.");
  return settings;
}

function suiteWith(metrics: Suite["metrics"]): Suite {
  return {
    ...loadSuite({ operation: "operation", metrics, connect, standardSeconds: STANDARD_SECONDS }),
    // The command may not keep to a time, so no search for a steady rate is made with it.
    loader: undefined,
  };
}

/** It stands in until the settings give the real ones. */
const FIGURE: MetricSpec = { name: "figure", label: "the load's figure", unit: "", better: "higher" };

export const command: Suite = {
  ...suiteWith([FIGURE]),
  claims: ({ load }) => load !== undefined,
  prepare,
  adapt(settings) {
    const [headline = FIGURE, ...others] = specsOf(settings);
    const { counting, ...suite } = suiteWith([headline, ...others]);
    return { ...suite, counting: settings.operations === undefined ? undefined : counting };
  },
};
