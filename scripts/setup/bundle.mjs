// Bundles the compiled `unikiln submit` and its libraries as dist/unikiln-submit.mjs, which needs only Node.

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "rolldown";
import { root } from "../lib/system.mjs";

/** @param {string} folder @returns {{ name: string, version: string, license: string }} */
const manifestIn = (folder) => JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));

/** The libraries' licences ask that their text goes with every copy.
 * @param {string[]} moduleIds @returns {string} */
function licencesOf(moduleIds) {
  const folders = moduleIds.flatMap((id) => /^.*\/node_modules\/(@[^/]+\/)?[^/]+/.exec(id)?.[0] ?? []);
  const notices = [...new Set(folders)].sort().map((folder) => {
    const { name, version, license } = manifestIn(folder);
    const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
    const texts = files.map((file) => readFileSync(join(folder, file), "utf8"));
    return [`${name} ${version} (${license})`, ...texts].join("\n\n");
  });
  return notices.join("\n\n").replace(/\r/g, "").replace(/^/gm, "// ");
}

await build({
  input: join(root, "dist", "js", "cli", "submit-bundle.js"),
  cwd: root,
  platform: "node",
  transform: { define: { UNIKILN_VERSION: JSON.stringify(manifestIn(root).version) } },
  output: {
    file: join(root, "dist", "unikiln-submit.mjs"),
    codeSplitting: false,
    postFooter: ({ moduleIds }) => licencesOf(moduleIds),
  },
});
