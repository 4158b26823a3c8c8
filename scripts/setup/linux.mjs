// The baseline: Debian 12's cloud kernel, on any distribution. It is unpacked as plain files and never installed.

import {
  chmodSync,
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { withScratch } from "../lib/download.mjs";
import { cacheDir, isCheckout, root, run, SetupError, say } from "../lib/system.mjs";
import { installPackages } from "./packages.mjs";

/** The same folder as `linuxDir` in host/paths.ts. */
export const linuxDir = isCheckout ? join(root, "dist", "linux") : join(cacheDir, "linux");

/** Debian 12's archive keys, from its debian-archive-keyring. Ubuntu 22.04's package of that name is too old to have them. */
const KEYS = join(root, "scripts", "setup", "debian-12-keys.asc");

/** @param {string} keys @returns {string[]} */
function aptSources(keys) {
  const mirror = process.env.UNIKILN_DEBIAN_MIRROR?.trim();
  if (mirror?.startsWith("deb ")) return [mirror];
  const suites = mirror
    ? [`${mirror} bookworm`]
    : [
        "http://deb.debian.org/debian bookworm",
        "http://deb.debian.org/debian bookworm-updates",
        "http://security.debian.org/debian-security bookworm-security",
      ];
  return suites.map((suite) => `deb [signed-by=${keys}] ${suite} main`);
}

/** mmdebstrap checks Debian's signatures with a private apt. `chrootless` needs no root and mounts nothing.
 * Its warning to root is about packages' scripts, and `extract` runs none.
 * @param {string[]} packages @param {string} folder */
export function extractPackages(packages, folder) {
  installPackages({ mmdebstrap: ["mmdebstrap"], gpg: ["gpg"] });
  // Under root, apt reads the keys as the user _apt. Their path must also hold no space.
  withScratch("/tmp", (scratch) => {
    const keys = join(scratch, "debian.asc");
    copyFileSync(KEYS, keys);
    chmodSync(keys, 0o644);
    chmodSync(scratch, 0o755);
    const flags = [
      "--mode=chrootless",
      "--skip=check/chrootless",
      "--variant=extract",
      "--architectures=amd64",
    ];
    run(
      ["mmdebstrap", ...flags, `--include=${packages.join(",")}`, "bookworm", folder, ...aptSources(keys)],
      {
        quiet: true,
      },
    );
  });
}

/** Reads a bzImage's setup header, as Linux's Documentation/x86/boot.rst lays it out.
 * @param {Buffer} image @returns {{ payload: Buffer, version: string }} */
function readBzImage(image) {
  const start = (image.readUInt8(0x1f1) + 1) * 512 + image.readUInt32LE(0x248);
  const bannerStart = image.readUInt16LE(0x20e) + 0x200;
  const banner = image.toString("latin1", bannerStart, image.indexOf(0, bannerStart));
  const [, release, packageVersion] = /^(\S+) .* Debian (\S+)/.exec(banner) ?? [];
  if (!release) throw new SetupError(`The fetched kernel is not Debian's ("${banner}"). Check the mirror.`);
  // The payload ends with its uncompressed length, which lz4 does not expect.
  const payload = image.subarray(start, start + image.readUInt32LE(0x24c) - 4);
  return { payload, version: `${release} (${packageVersion})` };
}

export function ensureLinux() {
  if (["version", "vmlinux", "vmlinuz", "modules"].every((name) => existsSync(join(linuxDir, name)))) return;
  installPackages({ lz4: ["lz4"] });
  say(`Fetching Debian's Linux kernel, the baseline, into ${linuxDir}.`);
  withScratch(dirname(linuxDir), (scratch) => {
    const [debian, fresh] = [join(scratch, "debian"), join(scratch, "linux")];
    extractPackages(["linux-image-cloud-amd64"], debian);
    const imageName = readdirSync(join(debian, "boot")).find((name) => name.startsWith("vmlinuz-")) ?? "";
    const { payload, version } = readBzImage(readFileSync(join(debian, "boot", imageName)));
    mkdirSync(fresh);
    run(["lz4", "-d", "-q", "-", join(fresh, "vmlinux")], { input: payload });
    renameSync(join(debian, "boot", imageName), join(fresh, "vmlinuz"));
    const modules = join("lib", "modules", imageName.slice("vmlinuz-".length), "kernel");
    renameSync(join(debian, existsSync(join(debian, modules)) ? "" : "usr", modules), join(fresh, "modules"));
    writeFileSync(join(fresh, "version"), `${version}\n`);
    rmSync(linuxDir, { recursive: true, force: true });
    renameSync(fresh, linuxDir);
  });
}
