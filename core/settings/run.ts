/** The settings that say what a run measures, how often, and on which machine. */
import { z } from "zod";
import { DEFAULT_HYPERVISOR, HYPERVISOR_FACTS, HypervisorName } from "../hypervisors.ts";
import { SUITE_FACTS, SuiteName } from "../suites.ts";
import { DEFAULT_VOLUME_MIB, MountPath, VolumeSize } from "../volumes.ts";
import { scalarText, writtenAs } from "./from-text.ts";
import { setting } from "./setting.ts";
import { choicesOf, oneOf, parseMib, wholeNumber } from "./values.ts";

const SIZE_IN_YAML = z.union([z.int().min(2), z.string().regex(/^\d+(\.\d+)? ?([MmGg][Ii]?[Bb]?)?$/)]);

const MEASURES = { time: "Time", instructions: "Instructions executed" };

export const RUN = {
  suite: setting({
    schema: SuiteName,
    whenAbsent: "found by a trial boot",
    group: "run",
    label: "Suite",
    help: "What the benchmark does with the program.",
    details: "[The method](method.md) describes each.",
    choices: choicesOf(SUITE_FACTS, ({ description }, name) => `${name}: ${description}`),
    flag: "--suite <name>",
    form: "main",
    // A series has a column for it.
    condition: false,
    ranked: true,
  }),
  measure: setting({
    schema: oneOf(MEASURES),
    whenAbsent: "time",
    group: "run",
    label: "Measure",
    help: "What the headline figure counts.",
    details:
      "Instructions are those of the whole guest, kernel included, and are counted under emulation. Left out, a run that is emulated or compares two builds has the count too.",
    choices: MEASURES,
    flag: "--measure <what>",
    form: "main",
    condition: true,
    ranked: false,
    isUsual: (measure) => measure === "time",
  }),
  pairs: setting({
    schema: z
      .int()
      .min(6, "must be 6 or more, since fewer cannot reach 95% confidence")
      .max(100, "must be from 6 to 100")
      .multipleOf(2, "must be even"),
    default: 8,
    group: "run",
    label: "Pairs",
    help: "Boots of each target, an even number. More narrow the interval.",
    flag: "--pairs <n>",
    yaml: false,
    form: "main",
    condition: false,
    ranked: true,
  }),
  volume: setting({
    schema: MountPath,
    whenAbsent: "none, or /data for the disk suite",
    group: "run",
    label: "Volume",
    help: "A folder that is a fresh volume in each sample, so that syncing a file there reaches a disk.",
    details: "It starts with the image's files at that path. See [Volumes](volumes.md#benchmarks).",
    flag: "--volume <path>",
    condition: true,
    ranked: false,
  }),
  volumeMib: setting({
    schema: VolumeSize,
    whenAbsent: `${DEFAULT_VOLUME_MIB}`,
    group: "run",
    label: "Volume size",
    unit: "MiB",
    help: "The size of that volume. Its file takes only what is written.",
    flag: "--volume-size <mib>",
    yaml: { key: "volumeSize", schema: SIZE_IN_YAML },
    condition: true,
    ranked: false,
  }),
};

export const MACHINE = {
  hypervisor: setting({
    schema: HypervisorName,
    whenAbsent: DEFAULT_HYPERVISOR,
    group: "machine",
    label: "Hypervisor",
    help: "The virtual machine.",
    details: "`--matrix` repeats the run on [each one](hypervisors.md) that is offered.",
    choices: choicesOf(HYPERVISOR_FACTS, ({ label }) => label),
    flag: "--hypervisor <name>",
    relatedFlags: ["--matrix"],
    yaml: false,
    // It is part of a series' hardware.
    condition: false,
    ranked: true,
  }),
  memoryMib: setting({
    schema: writtenAs(
      wholeNumber(2, 65536),
      scalarText.transform(parseMib).pipe(z.number("must be a size, such as 512, 512M or 1GiB")),
    ),
    whenAbsent: "512, or more if needed",
    group: "machine",
    label: "Memory",
    unit: "MiB",
    help: "The memory of each guest.",
    details: "An image of over 64 MiB gets more. Outside the API it may have a unit, as in `1GiB`.",
    flag: "--memory <mib>",
    yaml: { key: "memory", schema: SIZE_IN_YAML },
    form: "main",
    condition: true,
    ranked: false,
  }),
  timeoutSeconds: setting({
    schema: z.number().min(1, "must be from 1 to 3600").max(3600, "must be from 1 to 3600"),
    whenAbsent: "30",
    group: "machine",
    label: "Timeout",
    unit: "s",
    help: "How long the program may take to end or to answer.",
    flag: "--timeout <seconds>",
    yaml: false,
    form: "main",
    condition: false,
    ranked: true,
  }),
};
