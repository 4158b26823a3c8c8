// Which tests are unit tests: those that cannot start another process, and so use no guest, database, browser or
// compiler. That is read from what each file imports, directly or through others, so there is no list to keep.

import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";

const STARTS_PROCESSES = new Set(["node:child_process", "execa", "playwright-core"]);
const NOT_SOURCE = /^(\.|(node_modules|target|dist)$)/;
/** A static import or export that is not only of types, or a dynamic import. */
const IMPORT = /^(?:import|export) (?!type )(?:[^;"]*? from )?"([^"]+)"|\bimport\("([^"]+)"\)/gm;

/** Every file under `folder`, but for hidden ones and what is installed or built. Paths are relative to `base`.
 * @param {string} base @param {string} [folder] @returns {string[]} */
export function sourceFiles(base, folder = ".") {
  return readdirSync(join(base, folder), { withFileTypes: true })
    .filter(({ name }) => !NOT_SOURCE.test(name))
    .flatMap((entry) => {
      const path = join(folder, entry.name);
      return entry.isDirectory() ? sourceFiles(base, path) : [path];
    });
}

/** @param {string} path @param {Set<string>} [seen] @returns {boolean} */
function canStartProcess(path, seen = new Set()) {
  if (seen.has(path) || !existsSync(path)) return false;
  seen.add(path);
  return [...readFileSync(path, "utf8").matchAll(IMPORT)].some(([, fixed, dynamic]) => {
    const name = fixed ?? dynamic ?? "";
    return name.startsWith(".")
      ? canStartProcess(join(dirname(path), name), seen)
      : STARTS_PROCESSES.has(name);
  });
}

/** @param {string} base @returns {string[]} */
export function unitTests(base) {
  return sourceFiles(base).filter(
    (path) => /(?<!\.long)\.test\.ts$/.test(path) && !canStartProcess(join(base, path)),
  );
}
