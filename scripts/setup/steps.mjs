// Every step looks before it acts, so running one that has nothing to do is quick and changes nothing.

import { join } from "node:path";
import { withLock } from "../lib/stamp.mjs";
import { cacheDir, isAtLeast, isCheckout, root, SetupError } from "../lib/system.mjs";
import { allowUserNamespaces, grantKvm } from "./access.mjs";
import { ensureBootLoader } from "./boot-loader.mjs";
import {
  buildAgent,
  buildEngine,
  buildJs,
  buildKernel,
  buildLinuxInit,
  buildPlugins,
  buildRegistryClient,
  buildScanner,
  buildVolumeTool,
  buildWeb,
} from "./builds.mjs";
import { buildCatalog, buildLoad } from "./catalog.mjs";
import { listKernelCrates } from "./crates.mjs";
import { ensureDebianRoot } from "./debian.mjs";
import { ensureLinux } from "./linux.mjs";
import { buildTunedLinux } from "./linux-tuned.mjs";
import { ensureMemcaslap } from "./memcaslap.mjs";
import { ensureNestedRoot } from "./nested.mjs";
import { ensureNodeModules } from "./node-modules.mjs";
import { BUILD_PACKAGES, installPackages, RUN_PACKAGES, TEST_PACKAGES } from "./packages.mjs";
import { buildPostgresEntry } from "./postgres-entry.mjs";
import { ensureBareMetalTarget, ensureGo, ensureRust, ensureRustLinters } from "./toolchains.mjs";

const NODE_MINIMUM = "20.19";

/** `shared` steps change what every checkout uses, so their locks lie in the user's cache.
 * @type {Record<string, { needs?: string[], shared?: boolean, run?: () => void }>} */
const STEPS = {
  packages: { run: () => installPackages({ ...RUN_PACKAGES, ...(isCheckout && BUILD_PACKAGES) }) },
  kvm: { run: grantKvm },
  namespaces: { needs: ["packages"], run: allowUserNamespaces },
  linux: { run: ensureLinux },
  "boot-loader": { run: ensureBootLoader },
  memcaslap: { needs: ["packages"], shared: true, run: ensureMemcaslap },
  "machine-catalog": { needs: ["packages"], run: buildPostgresEntry },
  "linux-tuned": { shared: true, run: buildTunedLinux },
  npm: { run: ensureNodeModules },
  rust: { needs: ["packages"], shared: true, run: ensureRust },
  "rust-target": { needs: ["rust"], shared: true, run: ensureBareMetalTarget },
  go: { shared: true, run: ensureGo },
  kernel: { needs: ["rust-target"], run: buildKernel },
  agent: { needs: ["rust"], run: buildAgent },
  "linux-init": { needs: ["rust", "agent"], run: buildLinuxInit },
  "volume-tool": { needs: ["rust"], run: buildVolumeTool },
  plugins: { needs: ["packages"], run: buildPlugins },
  load: { needs: ["go"], run: buildLoad },
  engine: { needs: ["go"], run: buildEngine },
  registry: { needs: ["go"], run: buildRegistryClient },
  crates: { needs: ["rust"], run: listKernelCrates },
  sbom: { needs: ["go", "crates"], run: buildScanner },
  catalog: { needs: ["rust", "load"], run: buildCatalog },
  js: { needs: ["npm"], run: buildJs },
  web: { needs: ["npm"], run: buildWeb },
  "test-tools": {
    needs: ["rust"],
    run() {
      installPackages(TEST_PACKAGES);
      ensureRustLinters();
    },
  },
  "debian-base": { run: () => ensureDebianRoot("base") },
  "debian-servers": { run: () => ensureDebianRoot("servers") },
  "debian-tracers": { run: () => ensureDebianRoot("tracers") },
  "debian-stress": { run: () => ensureDebianRoot("stress") },
  "debian-io": { run: () => ensureDebianRoot("io") },
  nested: { run: ensureNestedRoot },
  machine: {
    needs: ["packages", "kvm", "namespaces", "linux", "boot-loader", "memcaslap", "machine-catalog"],
  },
  build: {
    needs: [
      "kernel",
      "linux-init",
      "volume-tool",
      "plugins",
      "engine",
      "registry",
      "sbom",
      "catalog",
      "js",
      "web",
    ],
  },
};

/** An installed package carries what is built, and only its machine is left to prepare. */
export const DEFAULT_STEPS = isCheckout ? ["machine", "build"] : ["machine"];

/** @param {string} name @returns {string[]} */
function withNeeds(name) {
  if (!Object.hasOwn(STEPS, name)) {
    throw new SetupError(`There is no step "${name}". The steps are ${Object.keys(STEPS).join(", ")}.`);
  }
  return [...(STEPS[name]?.needs ?? []).flatMap(withNeeds), name];
}

/** Runs the steps and what they need. Afterwards this process's environment finds the chosen toolchains.
 * @param {string[]} names */
export function runSteps(names) {
  if (process.platform !== "linux" || process.arch !== "x64") {
    throw new SetupError(
      `Unikiln needs x86-64 Linux, not ${process.arch} ${process.platform}. Use such a machine or VM.`,
    );
  }
  if (!isAtLeast(process.version, NODE_MINIMUM)) {
    throw new SetupError(`Node ${process.version} is too old. Install Node ${NODE_MINIMUM} or later.`);
  }
  for (const name of new Set(names.flatMap(withNeeds))) {
    const { shared, run } = STEPS[name] ?? {};
    if (run) withLock(join(shared || !isCheckout ? cacheDir : join(root, "dist"), "locks", name), run);
  }
}
