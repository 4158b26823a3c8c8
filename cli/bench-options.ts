/** The flags that are a run's settings. All but the few that are written out here follow from core/settings. */
import { type Command, Option } from "commander";
import { Foreign, type RunSettings } from "../core/config.ts";
import { UnikilnError } from "../core/errors.ts";
import { conflictsIn } from "../core/settings/conflicts.ts";
import { ALL_SETTINGS, RUN_SETTINGS } from "../core/settings/index.ts";
import { flagsOf, type Setting } from "../core/settings/setting.ts";
import type { MachineOptions } from "./run-options.ts";
import { addGroup, valuesOf } from "./setting-flags.ts";

/** Read the settings themselves with {@link settingsOf}. */
export interface SettingOptions extends MachineOptions, Pick<RunSettings, "suite"> {
  header?: Record<string, string>;
  noise?: boolean;
  loadFrom?: string;
  foreign?: string;
  foreignKernel?: string;
  foreignInitrd?: string;
  foreignDisk?: string;
  foreignParameters?: string;
}

function collectHeader(text: string, previous: Record<string, string> = {}): Record<string, string> {
  const [, name, value = ""] = /^([^:]+):(.*)$/s.exec(text) ?? [];
  const parsed = RUN_SETTINGS.headers.schema.safeParse({ [name?.trim() ?? ""]: value.trim() });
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

export function addRequestOptions(command: Command): Command {
  return addGroup(command, RUN_SETTINGS, "request").option(
    "-H, --header <name: value>",
    "add a header, whose value is kept secret (repeatable)",
    collectHeader,
  );
}

/** Every run setting's flags but the machine's, whose help differs from command to command. */
export function addSettingOptions(command: Command): Command {
  addGroup(command, RUN_SETTINGS, "run");
  addRequestOptions(command);
  addGroup(command, RUN_SETTINGS, "load");
  addGroup(command, RUN_SETTINGS, "command").option(
    "--load-from <input>",
    "confine the command to the files of this program, Dockerfile, folder or image",
  );
  addGroup(command, RUN_SETTINGS, "gate");
  return addGroup(command, RUN_SETTINGS, "targets")
    .addOption(
      new Option("--noise", "compare Linux with Linux, to see this machine's noise").conflicts("targets"),
    )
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
  const settings = valuesOf(RUN_SETTINGS, options);
  const [conflict] = conflictsIn(settings);
  if (conflict) {
    const [usage = conflict.name] = flagsOf(ALL_SETTINGS[conflict.name] as Setting);
    throw new UnikilnError("invalid_config", `${usage.replace(/ .*/, "")} ${conflict.message}.`);
  }
  if (options.loadFrom !== undefined && settings.load === undefined)
    throw new UnikilnError(
      "invalid_config",
      "--load-from must go with a load command. Give one with --load.",
    );
  return { ...settings, ...(options.noise && { targets: ["linux", "linux-twin"] }) };
}
