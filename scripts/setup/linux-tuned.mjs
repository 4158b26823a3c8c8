// The `linux-tuned` target: a minimal kernel from Debian's source. It takes minutes, so it is built only on request.

import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { withScratch } from "../lib/download.mjs";
import { whenStale } from "../lib/stamp.mjs";
import { cacheDir, outputOf, root, run, SetupError, say } from "../lib/system.mjs";
import { extractPackages } from "./linux.mjs";
import { BUILD_PACKAGES, installPackages } from "./packages.mjs";

/** The same folder as `tunedLinuxDir` in host/paths.ts. */
const folder = join(cacheDir, "linux-tuned");
const SOURCE = "linux-source-6.1";
const CONFIG = "scripts/setup/linux-tuned.config";

/** The tree stays until the build is whole, so that one that was interrupted goes on. @returns {string} */
function fetchSource() {
  const tree = join(folder, SOURCE);
  if (existsSync(tree)) return tree;
  withScratch(folder, (scratch) => {
    const debian = join(scratch, "debian");
    extractPackages([SOURCE], debian);
    run(["tar", "-xf", join(debian, "usr", "src", `${SOURCE}.tar.xz`), "-C", scratch]);
    renameSync(join(scratch, SOURCE), tree);
  });
  return tree;
}

/** Kconfig drops an option whose dependencies are not met, without a word. @param {string} cwd */
function configure(cwd) {
  run(["make", "-s", `KCONFIG_ALLCONFIG=${join(root, CONFIG)}`, "allnoconfig"], { cwd });
  const made = readFileSync(join(cwd, ".config"), "utf8").split("\n");
  const wanted = readFileSync(join(root, CONFIG), "utf8").match(/^CONFIG_.*/gm) ?? [];
  const dropped = wanted.filter((line) => !made.includes(line));
  if (dropped.length > 0) throw new SetupError(`This Linux lacks ${dropped.join(", ")}. Correct ${CONFIG}.`);
}

export function buildTunedLinux() {
  const [kernel, version] = [join(folder, "vmlinux"), join(folder, "version")];
  whenStale({ stamp: join(folder, "stamp"), inputs: [CONFIG], outputs: [kernel, version] }, () => {
    const tools = { make: ["make"], flex: ["flex"], bison: ["bison"], bc: ["bc"], "xz-utils": ["xz"] };
    installPackages({ ...BUILD_PACKAGES, ...tools, "libelf-dev": ["/usr/include/libelf.h"] });
    say(`Building a minimal Linux in ${folder}. This takes about ten minutes of one processor.`);
    mkdirSync(folder, { recursive: true });
    const cwd = fetchSource();
    configure(cwd);
    run(["make", "-s", `-j${availableParallelism()}`, "vmlinux"], { cwd });
    run(["objcopy", "--strip-all", "vmlinux", kernel], { cwd });
    writeFileSync(version, `${outputOf(["make", "-s", "-C", cwd, "kernelversion"])}\n`);
    rmSync(cwd, { recursive: true });
  });
}
