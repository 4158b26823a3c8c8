// An engine's error, as a message that names the line, the cause and a remedy.

import { UnikilnError } from "../../core/errors.ts";
import type { EngineJob } from "./engine.ts";

const MAX_CAUSE_LENGTH = 600;

export interface EngineFailure {
  /** In the engine's words, without secrets. */
  error: string;
  line?: number | undefined;
  /** The last line that the failed step printed. */
  lastOutput?: string | undefined;
  /** The closed addresses that the build tried to reach. */
  refused?: string[];
}

/** The first pattern that matches decides. A cause may use its groups, as `$1`. With none, the engine's words stand. */
const EXPLANATIONS: { pattern: RegExp; cause?: string; remedy: string }[] = [
  {
    pattern: /no space left on device|file too large/i,
    cause: "the builder's disk is full",
    remedy: "Free some space, for instance with `unikiln prune`.",
  },
  {
    pattern: /exec: \\*"([^"\\]*)\\*": (?:stat .*: no such file|executable file not found)/,
    cause: "the stage has no program $1",
    remedy:
      "Install it first, or start from a base image that has it. RUN needs a shell unless its command is a list.",
  },
  {
    pattern: /unable to find (user|group) (\S+): /,
    cause: "the stage has no $1 named $2",
    remedy: "Add it in an earlier RUN step, or give its number.",
  },
  {
    pattern: /\bsecret (\S+): not found/,
    cause: "it needs the secret $1",
    remedy: "Give it with --secret, or in the service as a project's secret with the use build.",
  },
  {
    pattern: /no SSH key .* forwarded|unset ssh forward key/,
    cause: "it needs an SSH agent, which builds do not have",
    remedy: "Give the key as a secret, and read it with RUN --mount=type=secret.",
  },
  {
    pattern:
      /security\.insecure is not allowed|\bdevice .* (?:not registered|not allowed)|CDI (?:device|manager)/i,
    cause: "it asks for privileges or devices, which the build's sandbox never gives",
    remedy: "Remove --security=insecure and --device.",
  },
  {
    pattern:
      /(?:did not complete successfully|executor failed running .*): exit code: (\d+)|non-zero code: (\d+)/s,
    cause: "its command ended with exit status $1$2",
    remedy: "Correct the command. The build's log has all its output.",
  },
  {
    pattern:
      /metadata for (\S+): .*(?:unauthorized|authoriz\w+ failed|access denied|no basic auth|403 forbidden)/is,
    cause: "the registry refused access to $1",
    remedy: "Check the image's name, and give credentials if its registry is private.",
  },
  {
    pattern: /metadata for (\S+): .*no match for platform/s,
    cause: "$1 has no image for this platform",
    remedy: "Use an image that is published for linux/amd64.",
  },
  {
    pattern: /metadata for (\S+): .*not found/s,
    cause: "the registry has no image $1",
    remedy: "Check the image's name and tag.",
  },
  {
    pattern: /metadata for (\S+): .*429 too many/is,
    cause: "the registry limits how often $1 is pulled",
    remedy: "Give credentials for the registry, or have UNIKILN_BUILD_MIRROR set.",
  },
  {
    pattern: /metadata for (\S+): .*failed to do request: .*: ([^:]+)$/s,
    cause: "the registry of $1 cannot be reached ($2)",
    remedy: "Check the image's name, and that this machine can reach its registry.",
  },
  {
    pattern: /failed to (?:calculate checksum|compute cache key).*?("[^"]*"): not found/s,
    cause: "there is no file $1 to copy or mount",
    remedy:
      "Check that it is in the context or the stage, and not in .dockerignore. A Dockerfile that copies files must come with them, in a folder or an archive.",
  },
  {
    pattern: /digest mismatch|expected checksum/,
    remedy: "Correct --checksum, if the source was meant to change.",
  },
  {
    pattern: /invalid response status|failed to load cache key: (?:Get|Head|repository|failed to fetch)/,
    remedy: "Check the address, and that this machine can reach it.",
  },
  {
    pattern: /target stage .* could not be found|failed to reach build target/,
    remedy: 'Set "target" to a name that follows AS in the Dockerfile.',
  },
  { pattern: /requires BuildKit/, remedy: "Install Docker's buildx, or unset UNIKILN_ENGINE." },
  {
    pattern: /pull access denied|manifest unknown|manifest for .* not found/,
    remedy: "Check the image's name and tag, and give credentials if its registry is private.",
  },
];
const OTHERWISE = "Correct it by Docker's Dockerfile reference.";

/** BuildKit puts these before its errors as they pass through it. They tell a user nothing. */
const WRAPPING =
  /^((error(: failed to build)?|failed to (solve|load cache key|load LLB|compute cache key)|dockerfile parse error on line \d+): )+/i;

function explain(error: string): { cause: string; remedy: string } {
  const found = EXPLANATIONS.find(({ pattern }) => pattern.test(error));
  const groups = found?.pattern.exec(error) ?? [];
  const cause = found?.cause?.replace(/\$(\d)/g, (_, index) => groups[index] ?? "");
  return { cause: cause ?? error.replace(WRAPPING, ""), remedy: found?.remedy ?? OTHERWISE };
}

function placeOf({ source }: EngineJob, line: number | undefined): string {
  if ("reference" in source) return `Pulling ${source.reference}`;
  return line ? `Line ${line} of ${source.label}` : source.label;
}

export function buildFailure(job: EngineJob, failure: EngineFailure): UnikilnError {
  const { error, line, lastOutput = "", refused = [] } = failure;
  // runc says why it could not start a command only in the step's output.
  const isRuncs = lastOutput.startsWith("runc run failed");
  const { cause, remedy } = explain(isRuncs ? `${error}: ${lastOutput}` : error);
  const printed = lastOutput && !isRuncs ? `, after printing "${lastOutput}"` : "";
  const advice =
    refused.length > 0
      ? `It tried to reach ${refused.join(", ")}, but private addresses are closed to builds. The operator can open them with UNIKILN_BUILD_ALLOW=${refused.join(",")}.`
      : remedy;
  const what = (cause + printed)
    .replace(/\s+/g, " ")
    .slice(0, MAX_CAUSE_LENGTH)
    .replace(/[. ]+$/, "");
  return new UnikilnError("build_failed", `${placeOf(job, line)} failed: ${what}. ${advice}`);
}
