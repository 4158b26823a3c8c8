import { z } from "zod";

const text = z.string().regex(/^[^\0]*$/, "must not hold a NUL character");
const guestPath = text.regex(/^\//, "must be an absolute path");

export const SuiteName = z.enum(["boot", "run", "http"]);
export type SuiteName = z.infer<typeof SuiteName>;

export const TargetName = z.enum(["unikernel", "linux"]);
export type TargetName = z.infer<typeof TargetName>;

export const Environment = z.record(text.regex(/^[^=]+$/, "must not be empty or hold '='"), text);
export type Environment = z.infer<typeof Environment>;

/** Reads `512`, `512M`, `512MiB`, `512 MB` or `1.5G` as MiB. Units are binary, as in Docker. */
export function parseMib(size: string): number | undefined {
  const [, amount, unit = "m"] = /^(\d+(?:\.\d+)?) ?(?:([mg])i?b?)?$/i.exec(size.trim()) ?? [];
  const mib = Number(amount) * (unit.toLowerCase() === "g" ? 1024 : 1);
  return Number.isInteger(mib) ? mib : undefined;
}

/** What goes into an image besides its files. */
export const BuildSettings = z.strictObject({
  /** The arguments that follow the program's name. */
  args: z.array(text).default([]),
  env: Environment.default({}),
  workdir: guestPath.default("/"),
  /** As in a Dockerfile's `USER`. */
  user: text.regex(/^[\w.$-]+(:[\w.$-]+)?$/, "must be USER or USER:GROUP, as names or numbers").optional(),
  /** Where a bare program goes in the image. */
  programPath: guestPath.regex(/[^/]$/, "must be the path of a file").optional(),
  cpus: z.int().min(1, "must be from 1 to 16").max(16, "must be from 1 to 16").default(1),
  /** `false` picks the kernel variant that has no network stack. By default the program's code decides. */
  network: z.boolean().optional(),
  /** The Dockerfile's path in its context. */
  dockerfile: text.min(1).optional(),
  /** The stage to build. */
  target: text.regex(/^\w[\w.-]*$/, "must be the name of a stage").optional(),
  buildArgs: Environment.optional(),
  /** Replaces a container image's ENTRYPOINT, and so drops its CMD. */
  entrypoint: z.array(text).optional(),
  /** Keeps only the files that a traced run uses, and those that `keep` names. */
  slim: z.boolean().optional(),
  keep: z.array(guestPath).optional(),
  /** `false` pulls base images and runs every step again. */
  cache: z.boolean().optional(),
});
export type BuildSettings = z.infer<typeof BuildSettings>;

/** How an image is benchmarked. What is left out is found by a trial boot, or takes the standard value. */
export const RunSettings = z.strictObject({
  suite: SuiteName.optional(),
  targets: z
    .array(TargetName)
    .min(1)
    .refine((names) => new Set(names).size === names.length, "must name each target once")
    .default(["unikernel", "linux"]),
  pairs: z
    .int()
    .min(6, "must be 6 or more, since fewer cannot reach 95% confidence")
    .max(100)
    .multipleOf(2, "must be even")
    .default(8),
  port: z.int().min(1).max(65535).optional(),
  path: z
    .string()
    .regex(/^\/[!-~]*$/, "must start with '/' and hold no spaces")
    .default("/"),
  memoryMib: z.int().min(2).max(65536).optional(),
  /** How long a program may take to end (`run`) or to answer (`http`, `boot`). */
  timeoutSeconds: z.number().min(1).max(3600).optional(),
});
export type RunSettings = z.infer<typeof RunSettings>;
