/** The flags of `bench` that are a run's settings. Each is held to the same rules as the API's field. */
import { readFileSync } from "node:fs";
import { type Command, InvalidArgumentError, Option } from "commander";
import { Foreign, RunSettings, SuiteName } from "../core/config.ts";
import { UnikilnError } from "../core/errors.ts";
import { type MachineOptions, parseBy, readNumber } from "./run-options.ts";

type SameName =
  | "suite"
  | "targets"
  | "pairs"
  | "port"
  | "readyPath"
  | "path"
  | "method"
  | "body"
  | "status"
  | "expect"
  | "allowDifference"
  | "connections"
  | "rate"
  | "levels"
  | "keepAlive"
  | "ruleCounts"
  | "forms"
  | "profile";

export interface SettingOptions extends MachineOptions, Partial<Pick<RunSettings, SameName>> {
  header?: Record<string, string>;
  duration?: number;
  warmUp?: number;
  noise?: boolean;
  foreign?: string;
  foreignKernel?: string;
  foreignInitrd?: string;
  foreignDisk?: string;
  foreignParameters?: string;
}

const { shape } = RunSettings;

function list(text: string): string[] {
  return text.split(",").map((item) => item.trim());
}

function collectHeader(text: string, previous: Record<string, string> = {}): Record<string, string> {
  const [, name, value = ""] = /^([^:]+):(.*)$/s.exec(text) ?? [];
  const parsed = shape.headers.safeParse({ [name?.trim() ?? ""]: value.trim() });
  if (Object.keys(previous).some((it) => it.toLowerCase() === name?.trim().toLowerCase())) {
    const remedy = "Give it once, with its values separated by commas.";
    throw new UnikilnError("invalid_config", `The header ${name?.trim()} was given twice. ${remedy}`);
  }
  if (parsed.success) return { ...previous, ...parsed.data };
  // Commander's own message would repeat the value, which may be a secret.
  const rule =
    "Write each --header as 'NAME: VALUE', in one line of ASCII. Connection, Content-Length and Transfer-Encoding are set for you.";
  throw new UnikilnError("invalid_config", rule);
}

/** As in curl, `@FILE` stands for the file's text. */
function readBody(text: string): string {
  try {
    return text.startsWith("@")
      ? new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(text.slice(1)))
      : text;
  } catch {
    throw new InvalidArgumentError("It must name a file of UTF-8 text that can be read.");
  }
}

export function addRequestOptions(command: Command): Command {
  return command
    .optionsGroup("The request:")
    .option(
      "--port <port>",
      "where the program serves (default: found by a trial boot)",
      parseBy(shape.port, readNumber),
    )
    .option("--ready-path <path>", "what to GET until the program is ready", parseBy(shape.readyPath))
    .option("--path <path>", "what to request (default: /)", parseBy(shape.path))
    .option(
      "--method <name>",
      "(default: GET, or POST with a body)",
      parseBy(shape.method, (text) => text.toUpperCase()),
    )
    .option(
      "-H, --header <name: value>",
      "add a header, whose value is kept secret (repeatable)",
      collectHeader,
    )
    .option("--body <text>", "the request's body, or @FILE", parseBy(shape.body, readBody))
    .option(
      "--status <code>",
      "the only good status (default: any 2xx or 3xx)",
      parseBy(shape.status, readNumber),
    )
    .option("--expect <text>", "what every reply's body must hold", parseBy(shape.expect));
}

export function addSettingOptions(command: Command): Command {
  const names = shape.targets.unwrap().element.options.join(", ");
  command
    .addOption(
      new Option("--suite <name>", "what to measure (default: found by a trial boot)").choices(
        SuiteName.options,
      ),
    )
    .option(
      "--targets <a,b>",
      `the first is compared with the rest: ${names} (default: unikernel,linux)`,
      parseBy(shape.targets, list),
    )
    .addOption(
      new Option("--noise", "compare Linux with Linux, to see this machine's noise").conflicts("targets"),
    )
    .option(
      "--pairs <n>",
      "boots of each target, even and at least 6 (default: 8)",
      parseBy(shape.pairs, readNumber),
    )
    .option("--profile", "show where the unikernel's time goes, from two further boots");
  addRequestOptions(command).option(
    "--allow-difference",
    "give a verdict even if the program answers differently on the targets",
  );
  command
    .optionsGroup("The load:")
    .option("--connections <n>", "(default: the suite's)", parseBy(shape.connections, readNumber))
    .option(
      "--duration <seconds>",
      "of each measurement (default: the suite's, or longer for a slow server)",
      parseBy(shape.durationSeconds, readNumber),
    )
    .option(
      "--warm-up <seconds>",
      "of load before each measurement (default: until the rate is steady)",
      parseBy(shape.warmUpSeconds, readNumber),
    )
    .option(
      "--rate <n>",
      "a fixed number of requests a second, to compare latencies",
      parseBy(shape.rate, readNumber),
    )
    .option(
      "--levels <n,n>",
      "the connections at each point of a sweep",
      parseBy(shape.levels, (text) => list(text).map(readNumber)),
    )
    .option("--keep-alive", "sweep only with keep-alive")
    .option("--no-keep-alive", "sweep only without it")
    .option(
      "--rule-counts <n,n>",
      "the firewall's numbers of rules, besides none",
      parseBy(shape.ruleCounts, (text) => list(text).map(readNumber)),
    )
    .option(
      "--forms <a,b>",
      "values for the program's variable FORM, a curve for each",
      parseBy(shape.forms, list),
    );
  return command
    .optionsGroup("Another system's image, as a further target:")
    .option("--foreign <name>", "what to call it (default: foreign)")
    .option("--foreign-kernel <file>", "its kernel")
    .option("--foreign-initrd <file>", "its initrd")
    .option("--foreign-disk <file>", "its disk, raw or qcow2; with no kernel, it is booted")
    .option("--foreign-parameters <text>", "its kernel's command line")
    .optionsGroup("Options:");
}

export function foreignOf(options: SettingOptions): Foreign | undefined {
  const {
    foreign: name,
    foreignKernel: kernel,
    foreignInitrd: initrd,
    foreignDisk: disk,
    foreignParameters: parameters,
  } = options;
  if ([name, kernel, initrd, disk, parameters].every((it) => it === undefined)) return undefined;
  const { data, error } = Foreign.safeParse({ name: name ?? "foreign", kernel, initrd, disk, parameters });
  if (data) return data;
  const [issue] = error.issues;
  throw new UnikilnError(
    "invalid_config",
    `The foreign image${issue?.path.map((key) => `'s ${String(key)}`).join("")} ${issue?.message}.`,
  );
}

/** Only what was given, so that the rest can come from the input. */
export function settingsOf(options: SettingOptions): Partial<RunSettings> {
  const { duration, warmUp, memory, timeout, noise, targets } = options;
  const renamed = {
    durationSeconds: duration,
    warmUpSeconds: warmUp,
    memoryMib: memory,
    timeoutSeconds: timeout,
    targets: noise ? ["linux", "linux-twin"] : targets,
  };
  const entries = Object.entries({ ...options, ...renamed, foreign: undefined });
  return Object.fromEntries(entries.filter(([key, value]) => key in shape && value !== undefined));
}
