import { z } from "zod";
import { RULE_COUNTS } from "./router/curves.ts";
import { Interfaces, Routes } from "./router/topology.ts";

const text = z.string().regex(/^[^\0]*$/, "must not hold a NUL character");
const guestPath = text.regex(/^\//, "must be an absolute path");

export const SuiteName = z.enum([
  "boot",
  "run",
  "http",
  "http-churn",
  "http-bulk",
  "redis",
  "sqlite",
  "memory",
  "micro",
  "stream",
  "concurrency",
  "firewall",
]);
export type SuiteName = z.infer<typeof SuiteName>;

/** `linux-twin` is `linux` again: against that, it shows a runner's own noise. The last four are routers. */
export const TargetName = z.enum([
  "unikernel",
  "linux",
  "linux-tuned",
  "linux-twin",
  "native",
  "container",
  "linux-iptables",
  "linux-ipset",
  "linux-nftables",
  "linux-nftables-sets",
]);
export type TargetName = z.infer<typeof TargetName>;

/** The first two use KVM where it works, and otherwise emulate. `qemu-kvm` and `qemu-tcg` are `microvm`, and insist. */
export const HypervisorName = z.enum([
  "qemu-microvm",
  "qemu-q35",
  "qemu-kvm",
  "qemu-tcg",
  "firecracker",
  "xen-hvm",
  "xen-pvh",
]);
export type HypervisorName = z.infer<typeof HypervisorName>;

export const DEFAULT_HYPERVISOR: HypervisorName = "qemu-microvm";

/** What a result calls a second image that the first is compared with. */
export const BASE_TARGET = "base";

export const Environment = z.record(text.regex(/^[^=]+$/, "must not be empty or hold '='"), text);
export type Environment = z.infer<typeof Environment>;

/** Reads `512`, `512M`, `512MiB`, `512 MB` or `1.5G` as MiB. Units are binary, as in Docker. */
export function parseMib(size: string): number | undefined {
  const [, amount, unit = "m"] = /^(\d+(?:\.\d+)?) ?(?:([mg])i?b?)?$/i.exec(size.trim()) ?? [];
  const mib = Number(amount) * (unit.toLowerCase() === "g" ? 1024 : 1);
  return Number.isInteger(mib) ? mib : undefined;
}

export const MAX_RULES_BYTES: number = 16 * 1024 * 1024;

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
  /** Leaves out the system files and packages that the program has no use for, unless `keep` names them. */
  slim: z.boolean().optional(),
  keep: z.array(guestPath).optional(),
  /** `false` pulls base images and runs every step again. */
  cache: z.boolean().optional(),
  /** The text of an nftables ruleset or of iptables-save. With a program, it filters that program's input. */
  rules: z.string().max(MAX_RULES_BYTES).optional(),
  /** A router's. */
  interfaces: Interfaces.optional(),
  routes: Routes.optional(),
});
export type BuildSettings = z.infer<typeof BuildSettings>;

const urlPath = z.string().regex(/^\/[!-~]*$/, "must start with '/' and hold no spaces");
const connections = z.int().min(1, "must be from 1 to 19000").max(19_000, "must be from 1 to 19000");
const loadSeconds = z.int().min(1, "must be from 1 to 600").max(600, "must be from 1 to 600");
const word = z
  .string()
  .regex(/^[a-z][a-z0-9-]{0,31}$/, "must be a short name of lower-case letters, digits and '-'");

/** `seed` is what is run first: SQL, or one Redis command a line. */
const Companion = z.strictObject({ seed: text.max(256 * 1024, "must be at most 256 KiB").optional() });

/** The keys are also the host names by which the program reaches them. */
export const Companions = z.strictObject({ postgres: Companion.optional(), redis: Companion.optional() });
export type Companions = z.infer<typeof Companions>;

/** Another system's bootable image, as a further target. In the API, its files are the ids of uploads. */
export const Foreign = z
  .strictObject({
    name: word.refine(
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

/** How an image is benchmarked. What is left out is found by a trial boot, or takes the standard value. */
export const RunSettings = z.strictObject({
  suite: SuiteName.optional(),
  hypervisor: HypervisorName.optional(),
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
  /** What the program speaks on its port. By default, HTTP. */
  protocol: z.enum(["http", "redis"], "must be http or redis").optional(),
  /** Asked with GET until it answers, before the first request. */
  readyPath: urlPath.optional(),
  path: urlPath.default("/"),
  /** By default GET, or POST with a body. */
  method: z
    .enum(
      ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"],
      "must be GET, POST, PUT, PATCH, DELETE or OPTIONS",
    )
    .optional(),
  headers: z
    .record(
      z
        .string()
        .regex(
          /^(?!(connection|content-length|transfer-encoding)$)[\w!#$%&'*+.^`|~-]+$/i,
          "must be a header's name, and not one that frames the request",
        ),
      z
        .string()
        .max(8192)
        .regex(/^[\t -~]*$/, "must be one line of ASCII"),
    )
    .optional(),
  body: text.max(128 * 1024, "must be at most 128 KiB").optional(),
  /** The only good status. By default, any of 2xx and 3xx. */
  status: z.int().min(200, "must be from 200 to 499").max(499, "must be from 200 to 499").optional(),
  /** Text that every reply's body must hold. */
  expect: text.min(1, "must not be empty").max(4096).optional(),
  /** Gives a verdict even though the program's replies or output differ between the targets. */
  allowDifference: z.boolean().optional(),
  connections: connections.optional(),
  durationSeconds: loadSeconds.optional(),
  /** Load before the measurement, for the suites of servers. By default, until the rate is steady. */
  warmUpSeconds: loadSeconds.optional(),
  /** Requests a second, whatever the server's speed. The `http` suite then compares latencies. */
  rate: z.int().min(1, "must be from 1 to 100000").max(100_000, "must be from 1 to 100000").optional(),
  /** For the `concurrency` suite: its numbers of connections, and whether to sweep only with or without keep-alive. */
  levels: z.array(connections).min(1).max(20).optional(),
  keepAlive: z.boolean().optional(),
  /** For the `firewall` suite: the numbers of rules to measure, besides none. */
  ruleCounts: z
    .array(z.literal(RULE_COUNTS, `must be among ${RULE_COUNTS.join(", ")}`))
    .min(1)
    .max(RULE_COUNTS.length)
    .refine((counts) => counts.some((count) => count > 0), "must hold a number above 0")
    .optional(),
  /** Values for the program's variable FORM. A sweep has a curve for each, and all else takes the first. */
  forms: z
    .array(word)
    .min(1)
    .max(10)
    .refine((names) => new Set(names).size === names.length, "must name each form once")
    .optional(),
  companions: Companions.optional(),
  /** Adds two boots of the unikernel, which are not measured, to see where its time goes. */
  profile: z.boolean().optional(),
  foreign: Foreign.optional(),
  memoryMib: z.int().min(2).max(65536).optional(),
  /** How long a program may take to end (`run`) or to answer (`http`, `boot`). */
  timeoutSeconds: z.number().min(1).max(3600).optional(),
});
export type RunSettings = z.infer<typeof RunSettings>;
