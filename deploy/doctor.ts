// Finds out what this machine has and lacks. Only `installMissing` changes anything.

import { spawnSync } from "node:child_process";
import { accessSync, constants, existsSync, readFileSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { listCatalog } from "../builder/index.ts";
import { Sandbox } from "../builder/sandbox/index.ts";
import { readLimits } from "../builder/sandbox/limits.ts";
import { UnikilnError } from "../core/errors.ts";
import { KERNEL_FILES } from "../core/image.ts";
import { runChild } from "../host/child.ts";
import { checkEnvironment, environment } from "../host/environment.ts";
import { checkNamespaces, Namespace } from "../host/namespace.ts";
import {
  buildkitPath,
  kernelPath,
  linuxDir,
  linuxInitPath,
  packageRoot,
  unikilnHome,
  volumeToolPath,
  webDir,
} from "../host/paths.ts";
import { confine, SANDBOX_ENV } from "../host/sandbox.ts";
import { requireBuilt, requireTool, TOOLS, type Tool } from "../host/tools.ts";
import { userNamespaceRemedy } from "../host/user-namespaces.ts";
import { chooseAccelerator } from "../runner/index.ts";

export interface Finding {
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

/** A host may allow a namespace and deny the mounts in it, so this goes as far as starting QEMU, confined. */
async function namespaces(): Promise<Found> {
  await checkNamespaces();
  const qemu = requireTool("qemu-system-x86_64");
  const namespace = await Namespace.create();
  const command = namespace.enter(confine([qemu, "--version"], { devices: [], keep: qemu }));
  const { exitCode, stderr } = await runChild(command, { env: SANDBOX_ENV, timeoutMs: 60_000 }).finally(() =>
    namespace.close(),
  );
  if (exitCode === 0) return "Guests can be confined, with a network of their own.";
  throw new UnikilnError(
    "missing_tool",
    `QEMU cannot be confined (${stderr.trim()}). ${userNamespaceRemedy()}`,
  );
}

/** Every other kind of input builds without the sandbox. */
async function dockerfiles(): Promise<Found> {
  if (environment.UNIKILN_ENGINE === "docker") return "The Docker daemon builds them.";
  // A worker empties its scratch folder at each start, so one that is killed here leaves nothing for long.
  const folder = await mkdtemp(join(environment.UNIKILN_SCRATCH ?? tmpdir(), "unikiln-doctor-"));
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
  kernel: () => KERNEL_FILES.filter((variant) => requireBuilt(kernelPath(variant), "The kernel")).join(", "),
  catalog: async () => (await listCatalog()).map(({ name }) => name).join(", "),
  pages: () => requireBuilt(join(webDir, ".next", "BUILD_ID"), "The pages' build") && webDir,
  linux: linuxBaseline,
  engine: () => requireBuilt(buildkitPath, "The engine for Dockerfiles"),
  "linux-init": () => requireBuilt(linuxInitPath, "The baseline's init"),
  "volume-tool": () => requireBuilt(volumeToolPath, "The tool for volumes"),
  namespaces,
  dockerfiles,
  home,
  environment() {
    checkEnvironment("api", "builder", "runner");
    return "Every variable that is set has a valid value.";
  },
  async accelerator() {
    const { accelerator, reason } = await chooseAccelerator({ fresh: true });
    return accelerator === "kvm" ? reason : { warning: `Guests are emulated, which is slow. ${reason}` };
  },
};

export async function examine(name: string): Promise<Finding> {
  try {
    const found = await (CHECKS[name] as Check)();
    return typeof found === "string"
      ? { name, status: "ok", detail: found }
      : { name, status: "warning", detail: found.warning };
  } catch (error) {
    return { name, status: "missing", detail: (error as Error).message };
  }
}

export const CHECK_NAMES: string[] = Object.keys(CHECKS);

/** Runs set-up, with its output showing. */
export function installMissing(): void {
  const setup = join(packageRoot, "scripts", "setup.mjs");
  if (spawnSync(process.execPath, [setup], { stdio: "inherit" }).status === 0) return;
  throw new UnikilnError("missing_tool", "Set-up did not finish, for the reason above.");
}
