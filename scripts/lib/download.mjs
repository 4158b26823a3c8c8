import { createHash } from "node:crypto";
import { mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { cacheDir, run, SetupError } from "./system.mjs";

/** Calls `action` with an empty folder, then removes it. It lies in `parent`, so its contents can be renamed there.
 * @param {string} parent @param {(folder: string) => void} action */
export function withScratch(parent, action) {
  mkdirSync(parent, { recursive: true });
  const folder = mkdtempSync(join(parent, ".scratch-"));
  try {
    action(folder);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** Fetches `url`, checks it against the `.sha256` file beside it, and lends the file to `action`.
 * @param {string} url @param {(path: string) => void} action */
export function withDownload(url, action) {
  withScratch(cacheDir, (folder) => {
    const path = join(folder, basename(url));
    for (const suffix of ["", ".sha256"])
      run(["curl", "-fsSL", "--retry", "2", "-o", path + suffix, url + suffix]);
    const actual = createHash("sha256").update(readFileSync(path)).digest("hex");
    if (!readFileSync(`${path}.sha256`, "utf8").startsWith(actual)) {
      throw new SetupError(`${url} does not match its checksum. Try again.`);
    }
    action(path);
  });
}
