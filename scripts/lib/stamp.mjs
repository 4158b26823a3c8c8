// A stamp is the hash of what a build was made from. It exists only while that build is whole.

import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import {
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, join, resolve } from "node:path";
import { root, SetupError, say } from "./system.mjs";

/** Names that no build reads: its own products, and tests. */
const NOT_AN_INPUT = /^(target|node_modules|\.next|next-env\.d\.ts|test)$|\.(test\.ts|tsbuildinfo)$/;

/** @param {string} path @param {string} base @returns {string[]} */
function filesUnder(path, base) {
  const stats = statSync(resolve(base, path), { throwIfNoEntry: false });
  if (!stats?.isDirectory()) return stats ? [path] : [];
  const names = readdirSync(resolve(base, path)).filter((name) => !NOT_AN_INPUT.test(name));
  return names.sort().flatMap((name) => filesUnder(join(path, name), base));
}

/**
 * @typedef {object} Recipe
 * @property {string} stamp Where the stamp is kept. Like the other paths, it is relative to `base`.
 * @property {string[]} inputs Files and folders.
 * @property {string[]} outputs
 * @property {string} [toolchain] Whatever else the outputs depend on.
 * @property {string} [base]
 */

/** Calls `build` unless the outputs exist and were made from the inputs as they now are.
 * @param {Recipe} recipe @param {() => void} build */
export function whenStale({ stamp, inputs, outputs, toolchain = "", base = root }, build) {
  const hash = createHash("sha256").update(toolchain);
  for (const path of inputs.flatMap((input) => filesUnder(input, base))) {
    const bytes = readFileSync(resolve(base, path));
    hash.update(`\0${path}\0${bytes.length}\0`).update(bytes);
  }
  const digest = hash.digest("hex");
  const stampPath = resolve(base, stamp);
  const isWhole = [stamp, ...outputs].every((path) => existsSync(resolve(base, path)));
  if (isWhole && readFileSync(stampPath, "utf8") === digest) return;
  rmSync(stampPath, { force: true });
  build();
  mkdirSync(dirname(stampPath), { recursive: true });
  writeFileSync(stampPath, digest);
}

/** Calls `action` while no other process holds the lock. The kernel frees it if this process dies.
 * @param {string} path @param {() => void} action */
export function withLock(path, action) {
  mkdirSync(dirname(path), { recursive: true });
  const descriptor = openSync(path, "a");
  /** flock(1) locks the open file that it inherits, which stays locked until this process closes it too.
   * @param {string[]} flags */
  const lock = (...flags) =>
    spawnSync("flock", [...flags, "3"], { stdio: ["ignore", 2, 2, descriptor] }).status === 0;
  try {
    if (!lock("--nonblock")) {
      say("Waiting for another set-up to finish this step.");
      if (!lock())
        throw new SetupError(`Cannot lock ${path}. Check that flock, from util-linux, is installed.`);
    }
    action();
  } finally {
    closeSync(descriptor);
  }
}
