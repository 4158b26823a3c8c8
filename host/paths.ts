// Where things are. Every path is the same whether this module runs from source or from dist/js.

import { existsSync, readFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import type { KernelFile } from "../core/image.ts";
import { cacheHome, environment, userDataFolder } from "./environment.ts";

function findPackageRoot(folder: string): string {
  if (existsSync(join(folder, "package.json"))) return folder;
  if (dirname(folder) === folder) throw new Error("Unikiln's package.json is missing.");
  return findPackageRoot(dirname(folder));
}

export const packageRoot: string = findPackageRoot(dirname(fileURLToPath(import.meta.url)));

export const packageVersion: string = JSON.parse(
  readFileSync(join(packageRoot, "package.json"), "utf8"),
).version;

/** False in an installed package, which carries what was built but no sources. */
export const isCheckout: boolean = existsSync(join(packageRoot, "kernel", "Cargo.toml"));

/** The command that installs whatever is missing, for use in remedies. */
export const setupCommand: string = isCheckout ? "npm run setup" : "unikiln doctor --fix";

export const cliPath: string = join(packageRoot, "bin", "unikiln");

/** `unikiln submit` as one file, which the service hands to CI jobs. */
export const submitBundlePath: string = join(packageRoot, "dist", "unikiln-submit.mjs");

/** The Next.js project, with its built pages in `.next`. */
export const webDir: string = join(packageRoot, "web");

/** One folder for each entry, holding its program and its `unikiln.yaml`. */
export const catalogDir: string = join(packageRoot, "dist", "catalog");

/** The static program that is process 1 in the Linux baseline. */
export const linuxInitPath: string = join(packageRoot, "dist", "linux-init");

/** The same with a sampler of stacks, for profiles. */
export const samplingInitPath: string = join(packageRoot, "dist", "linux-init-sampler");

/** The program of runner/agent, which serves `run`, `exec` and `cp` inside a guest. */
export const agentPath: string = join(packageRoot, "dist", "agent");

/** The program of kernel/volume-tool, which reads and changes a volume's file. */
export const volumeToolPath: string = join(packageRoot, "dist", "volume-tool");

/** The QEMU plugin that counts a program's own instructions. */
export const counterPath: string = join(packageRoot, "dist", "counter.so");

/** The library that keeps secrets off a load generator's command line. */
export const hiddenArgsPath: string = join(packageRoot, "dist", "hidden-args.so");

/** The library with which a confined QEMU uses a snapshot that it may not open. */
export const borrowFilesPath: string = join(packageRoot, "dist", "borrow-files.so");

/** The library that tallies the statuses of h2load's replies. */
export const replyStatusesPath: string = join(packageRoot, "dist", "reply-statuses.so");

/** The HTTP load generator of runner/load. */
export const loadPath: string = join(packageRoot, "dist", "load");

/** The engine of builder/buildkit. */
export const buildkitPath: string = join(packageRoot, "dist", "buildkit");

/** The program of builder/registry, which pushes and pulls images. */
export const registryToolPath: string = join(packageRoot, "dist", "registry");

/** The program of builder/sbom, which lists an image's packages. */
export const sbomToolPath: string = join(packageRoot, "dist", "sbom");

/** The crates that each kernel variant is compiled from. */
export const kernelCratesPath: string = join(packageRoot, "dist", "kernel-crates.json");

/** The `linux-tuned` target's kernel. It is slow to build, so every checkout shares it. */
export const tunedLinuxDir: string = join(cacheHome(), "linux-tuned");

/** Debian's kernel and modules. A package does not carry them, and its own folder may be read-only. */
export const linuxDir: string = isCheckout ? join(packageRoot, "dist", "linux") : join(cacheHome(), "linux");

/** GRUB, as the start of an exported disk. It is made from the machine's packages, so it lies beside the baseline. */
export const bootLoaderPath: string = join(dirname(linuxDir), "boot", "loader");

/** The catalog's entries that are made from the machine's own packages. */
export const machineCatalogDir: string = join(dirname(linuxDir), "machine-catalog");

export function kernelPath(variant: KernelFile): string {
  return resolve(packageRoot, environment.UNIKILN_KERNEL_DIR, `${variant}.elf`);
}

/** The service's state. The folder may not exist yet. */
export function unikilnHome(): string {
  return resolve(environment.UNIKILN_HOME ?? join(userDataFolder(), "unikiln"));
}
