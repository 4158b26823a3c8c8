// The crates that each kernel variant is compiled from, which every image records for its bill of materials.

import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { whenStale } from "../lib/stamp.mjs";
import { outputOf, root, SetupError } from "../lib/system.mjs";

const OUTPUT = "dist/kernel-crates.json";

/** Each as `NAME VERSION`. Macros and build scripts leave no code of their own in the kernel.
 * @param {string} variant @returns {string[]} */
function cratesOf(variant) {
  const command = ["cargo", "tree", "--locked", "--manifest-path", join(root, "kernel", "Cargo.toml")];
  const selection = ["--package=unikiln-kernel", `--features=${variant}`, "--target=x86_64-unknown-none"];
  const tree = outputOf([...command, ...selection, "--edges=normal,no-proc-macro", "--prefix=none"]);
  if (!tree) throw new SetupError(`\`cargo tree\` cannot list the crates of the ${variant} kernel.`);
  // The kernel's own crates have a path after their version, and are no packages of crates.io.
  const crates = [...tree.matchAll(/^(\S+) v(\S+)(?: \(\*\))?$/gm)].map(
    ([, name, version]) => `${name} ${version}`,
  );
  return [...new Set(crates)].sort();
}

export function listKernelCrates() {
  whenStale({ stamp: "dist/stamps/crates", inputs: ["kernel"], outputs: [OUTPUT] }, () => {
    const variants = ["minimal", "network", "volumes", "full", "router"];
    mkdirSync(join(root, "dist"), { recursive: true });
    writeFileSync(
      join(root, OUTPUT),
      JSON.stringify(Object.fromEntries(variants.map((it) => [it, cratesOf(it)]))),
    );
  });
}
