// Says what this machine has and lacks. Only `--fix` installs anything.

import { spawnSync } from "node:child_process";
import { accessSync, constants, existsSync, readFileSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import type { Command } from "commander";
import { listCatalog } from "../builder/index.ts";
import { Sandbox } from "../builder/sandbox/index.ts";
import { readLimits } from "../builder/sandbox/limits.ts";
import { UnikilnError } from "../core/errors.ts";
import { KernelVariant } from "../core/image.ts";
import { checkNamespaces } from "../host/namespace.ts";
import {
  buildkitPath,
  kernelPath,
  linuxDir,
  linuxInitPath,
  packageRoot,
  unikilnHome,
  webDir,
} from "../host/paths.ts";
import { requireBuilt, requireTool, TOOLS, type Tool } from "../host/tools.ts";
import { chooseAccelerator } from "../runner/index.ts";
import { print, printJson } from "../client/terminal.ts";

interface Finding {
  name: string;
  /** A `warning` does not keep Unikiln from working. */
  status: "ok" | "warning" | "missing";
  detail: string;
}

type Found = string | { warning: string };

/** Describes what it finds, or throws with the remedy. */
type Check = () => Found | Promise<Found>;

function linuxBaseline(): string {
  const part = (name: string): string => requireBuilt(join(linuxDir, name), "Debian's kernel");
  part("vmlinux");
  part("modules");
  return readFileSync(part("version"), "utf8").trim();
}

/** Only the service needs one. */
function home(): Found {
  let nearest = unikilnHome();
  while (!existsSync(nearest)) nearest = dirname(nearest);
  try {
    accessSync(nearest, constants.W_OK | constants.X_OK);
    return unikilnHome();
  } catch {
    return {
      warning: `This user may not write to ${nearest}, so \`up\` cannot start. Set UNIKILN_HOME to another folder.`,
    };
  }
}

/** Every other kind of input builds without the sandbox. */
async function dockerfiles(): Promise<Found> {
  const folder = await mkdtemp(join(tmpdir(), "unikiln-doctor-"));
  try {
    const sandbox = await Sandbox.create(folder, readLimits(), AbortSignal.timeout(60_000));
    await sandbox.shell("true").finally(() => sandbox.close());
    return "Their steps can have a sandbox.";
  } catch (error) {
    return { warning: (error as Error).message };
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

const CHECKS: Record<string, Check> = {
  ...Object.fromEntries(Object.keys(TOOLS).map((tool) => [tool, () => requireTool(tool as Tool)])),
  kernel: () =>
    KernelVariant.options.filter((variant) => requireBuilt(kernelPath(variant), "The kernel")).join(", "),
  catalog: async () => (await listCatalog()).map(({ name }) => name).join(", "),
  pages: () => requireBuilt(join(webDir, ".next", "BUILD_ID"), "The pages' build") && webDir,
  linux: linuxBaseline,
  engine: () => requireBuilt(buildkitPath, "The engine for Dockerfiles"),
  "linux-init": () => requireBuilt(linuxInitPath, "The baseline's init"),
  namespaces: () => checkNamespaces().then(() => "Guests can have a network of their own."),
  dockerfiles,
  home,
  async accelerator() {
    const { accelerator, reason } = await chooseAccelerator({ fresh: true });
    return accelerator === "kvm" ? reason : { warning: `Guests are emulated, which is slow. ${reason}` };
  },
};

async function examine(name: string, check: Check): Promise<Finding> {
  try {
    const found = await check();
    return typeof found === "string"
      ? { name, status: "ok", detail: found }
      : { name, status: "warning", detail: found.warning };
  } catch (error) {
    return { name, status: "missing", detail: (error as Error).message };
  }
}

async function doctor({ fix, json }: { fix?: boolean; json?: boolean }): Promise<void> {
  const setup = join(packageRoot, "scripts", "setup.mjs");
  if (fix && spawnSync(process.execPath, [setup], { stdio: "inherit" }).status !== 0) {
    throw new UnikilnError("missing_tool", "Set-up did not finish, for the reason above.");
  }
  const findings: Finding[] = [];
  for (const [name, check] of Object.entries(CHECKS)) {
    const finding = await examine(name, check);
    findings.push(finding);
    if (!json) print(`${finding.status.padEnd(9)}${name.padEnd(20)}${finding.detail}`);
  }
  const ready = findings.every(({ status }) => status !== "missing");
  if (json) printJson({ ready, checks: findings });
  else
    print(
      ready ? "\nThis machine is ready." : "\nThis machine is not ready. Each missing line says what to do.",
    );
  if (!ready) process.exitCode = 1;
}

export function register(program: Command): void {
  program
    .command("doctor")
    .description("say what this machine has and lacks, and the remedy")
    .option("--fix", "first install whatever is missing")
    .option("--json", "print the findings as JSON")
    .action(doctor);
}
