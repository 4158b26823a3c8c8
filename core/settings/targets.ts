/** The settings that say what a program is compared with, and what runs beside it. */
import { z } from "zod";
import { BASE_TARGET, TARGET_FACTS, TargetName } from "../targets.ts";
import { scalarText, writtenAs } from "./from-text.ts";
import { setting } from "./setting.ts";
import { allDiffer, choicesOf, KIB, shortName, text } from "./values.ts";

/** `seed` is what is run first: SQL, or one Redis command a line. */
const Companion = z.strictObject({ seed: text.max(256 * KIB, "must be at most 256 KiB").optional() });

/** The keys are also the host names by which the program reaches them. */
export const Companions = z.strictObject({ postgres: Companion.optional(), redis: Companion.optional() });
export type Companions = z.infer<typeof Companions>;

const CompanionName = Companions.keyof();

/** In unikiln.yaml a companion with no seed may be left empty, and a plain list of names will do. */
const CompanionsInYaml = z.preprocess(
  (value) => (Array.isArray(value) ? Object.fromEntries(value.map((name) => [name, {}])) : value),
  z.partialRecord(
    CompanionName,
    z.preprocess(
      (value) => value || {},
      z.strictObject({ seed: scalarText.optional() }, "must be empty, or a mapping such as {seed: seed.sql}"),
    ),
    "must name postgres, redis or both",
  ),
);

/** Another system's bootable image, as a further target. In the API, its files are the ids of uploads. */
export const Foreign = z
  .strictObject({
    name: shortName.refine(
      (name) => name !== BASE_TARGET && !TargetName.safeParse(name).success,
      "must not be the name of one of Unikiln's own targets",
    ),
    kernel: z.string().min(1).optional(),
    initrd: z.string().min(1).optional(),
    disk: z.string().min(1).optional(),
    /** The kernel's command line. */
    parameters: text.max(2000).optional(),
  })
  .refine(({ kernel, disk }) => kernel ?? disk, "must have a kernel or a disk")
  .refine(
    ({ kernel, initrd, parameters }) => kernel ?? !(initrd ?? parameters),
    "must have a kernel to take an initrd or parameters",
  );
export type Foreign = z.infer<typeof Foreign>;

export const TARGETS = {
  targets: setting({
    schema: z.array(TargetName).min(1, "must not be empty").refine(allDiffer, "must name each target once"),
    default: ["unikernel", "linux"] as TargetName[],
    group: "targets",
    label: "Targets",
    help: "What runs the program. The first is compared with the rest.",
    details: "`--noise` stands for `linux,linux-twin`. See [the targets](bench.md#targets).",
    choices: choicesOf(TARGET_FACTS, ({ description }) => description),
    flag: "--targets <a,b>",
    relatedFlags: ["--noise"],
    yaml: false,
    // A series has a column for the first.
    condition: false,
    ranked: true,
  }),
  allowDifference: setting({
    schema: z.boolean(),
    group: "targets",
    label: "The targets may answer differently",
    help: "Gives a verdict even if the program answers differently on the targets.",
    details: "A result whose [answers do differ](method.md#answers-that-differ) is not ranked.",
    flag: "--allow-difference",
    condition: false,
    ranked: true,
  }),
  profile: setting({
    schema: z.boolean(),
    group: "targets",
    label: "Profile the unikernel and Linux, in further boots",
    term: "profile",
    help: "Shows where the instructions or the time go, from further boots that are not measured.",
    details: "See [profiles](bench.md#profile).",
    flag: "--profile",
    yaml: false,
    condition: false,
    ranked: true,
  }),
  companions: setting({
    schema: writtenAs(Companions, CompanionsInYaml),
    group: "targets",
    label: "Databases, reset for each sample",
    term: "companions",
    help: "Databases to start beside the guest.",
    details: "See [companions](bench.md#companions).",
    yaml: {
      schema: z.union([z.array(CompanionName), z.partialRecord(CompanionName, Companion.nullable())]),
    },
    condition: true,
    ranked: true,
  }),
  foreign: setting({
    schema: Foreign,
    group: "targets",
    label: "Another system's image of this program, as a further target",
    term: "foreign image",
    help: "Another system's bootable image of the same program, as a further target.",
    details: "See [another system's image](bench.md#another-systems-image).",
    relatedFlags: ["--foreign"],
    yaml: false,
    condition: false,
    ranked: true,
  }),
};
