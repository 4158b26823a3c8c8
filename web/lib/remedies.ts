/**
 * Workers word their remedies for the command line and unikiln.yaml. This puts them in the terms of the pages, where a
 * setting goes by its field's label. Only those turns of phrase change, so a flag that a program has printed stays.
 */
import { splitAtLastWords } from "../../core/compatibility.ts";
import { HYPERVISOR_FACTS } from "../../core/hypervisors.ts";
import { ALL_SETTINGS, BUILD_SETTINGS } from "../../core/settings/index.ts";
import { flagsOf } from "../../core/settings/setting.ts";

const FIELDS = Object.entries(ALL_SETTINGS).filter(([, { form }]) => form !== false);
const LABELS = new Map(FIELDS.map(([name, { label }]) => [name, `“${label}”`]));
const BY_FLAG = new Map(
  FIELDS.flatMap(([name, it]) => flagsOf(it).map((flag) => [flag.split(" ")[0], name])),
);

const labelOf = (name: string): string => LABELS.get(name) ?? name;

/** A placeholder such as COMMAND says no more than the label does. */
function flagAsLabel(whole: string, lead: string, flag: string, value = ""): string {
  const name = BY_FLAG.get(flag);
  if (!name) return whole;
  const example = /^( [A-Z=]+)?$/.test(value) ? "" : ` (${value.trim().replace(/^'(.*)'$/, "$1")})`;
  return `${/^(as|in|with)/.test(lead) ? "under" : lead} ${labelOf(name)}${example}`;
}

const REWORDINGS: [RegExp, (whole: string, ...groups: string[]) => string][] = [
  [
    /Give it with --secret, or in the service .* build\./g,
    () => "Set it under “Secrets” on the Project page, given as “Build secret”.",
  ],
  [
    /\b([Gg])ive credentials/g,
    (_, initial) => `${initial === "G" ? "Set" : "set"} a “Registry login” on the Project page`,
  ],
  [/--load COMMAND --metric NAME=REGEX/g, () => `${labelOf("load")} and ${labelOf("metrics")}`],
  [
    /\b(as in|as|in|with|and|[Gg]ive|Raise) (--[a-z-]+)( '[^']*'| \d+\b| \/\S*\w| (?:\w+=)?[A-Z]{2,}\b)?(?=[^"]*$)/g,
    flagAsLabel,
  ],
  [
    /(Set |The setting |lacks in |^(?="keep"))"(\w+)"/g,
    (whole, lead, name) => (LABELS.has(name) ? lead + labelOf(name) : whole),
  ],
  [/(?<=no use for these settings: |Leave out (?=args))[\w, ]+/g, (names) => names.replace(/\w+/g, labelOf)],
  [
    /Build it with the network( \(`network: true`\))?/g,
    () => `Set ${labelOf("network")} to “${BUILD_SETTINGS.network.choices?.true}”`,
  ],
  [/(?<=[Rr]aise )the time limit/g, () => labelOf("timeoutSeconds")],
  [/(?<=Set )the (port|path)(?= to)/g, (_, name) => labelOf(name)],
  [
    /(?<=choose )(the hypervisor )?qemu-tcg/g,
    () => `“${HYPERVISOR_FACTS["qemu-tcg"].label}” under ${labelOf("hypervisor")}`,
  ],
  [/(?<=[Uu]se )catalog:/g, () => "the catalog's "],
  [/Give it more memory/g, () => `Raise ${labelOf("memoryMib")}`],
  [/Give it (?=\d+ MiB at the very least)/g, () => `Set ${labelOf("memoryMib")} to `],
  [/(?<=add it )as an extra file/g, () => "under “Extra files”"],
  [/(?<=give the command )as arguments/g, () => `under ${labelOf("args")}`],
];

const reworded = (words: string): string =>
  REWORDINGS.reduce((text, [pattern, reword]) => text.replace(pattern, reword), words);

/** What the program itself said stays as it is. */
export function inFormTerms(message: string): string {
  const [before, quote, after] = splitAtLastWords(message);
  return reworded(before) + quote + reworded(after);
}

/** A field of the form that a message asks to change: a setting's name, or `files`. */
export function fieldNamedIn(message: string): string | undefined {
  const [before, , after] = splitAtLastWords(message);
  const text = reworded(before + after);
  return [...LABELS, ["files", "“Extra files”"] as const].find(([, label]) => text.includes(label))?.[0];
}
