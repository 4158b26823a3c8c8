import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { root, run, say } from "../lib/system.mjs";

/** @param {string} path @returns {Record<string, { version?: string, optional?: boolean }>} */
function packagesIn(path) {
  return existsSync(join(root, path)) ? JSON.parse(readFileSync(join(root, path), "utf8")).packages : {};
}

/** Compares with npm's own record of what it installed, so that an `npm install` by hand counts too. */
export function ensureNodeModules() {
  const installed = packagesIn("node_modules/.package-lock.json");
  const isCurrent = Object.entries(packagesIn("package-lock.json")).every(
    ([path, { version, optional }]) =>
      path === "" || (installed[path] ? installed[path].version === version : optional),
  );
  if (isCurrent) return;
  say("Installing the npm packages.");
  run(["npm", "ci", "--include=dev", "--include=optional", "--no-audit", "--no-fund"]);
}
