// Rust and Go. A toolchain that is new enough is used as it is. Otherwise one is installed for this user and
// chosen through this process's environment, which leaves the user's own defaults alone.

import { chmodSync, existsSync, renameSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { withDownload, withScratch } from "../lib/download.mjs";
import {
  attempt,
  cacheDir,
  isAtLeast,
  outputOf,
  putFirstOnPath,
  run,
  SetupError,
  say,
  which,
} from "../lib/system.mjs";
import { installPackages } from "./packages.mjs";

const RUST_VERSION = "1.95.0";
const BARE_METAL = "x86_64-unknown-none";
const GO_VERSION = "1.26.8";
const DOWNLOADER = { curl: ["curl"], "ca-certificates": ["/etc/ssl/certs/ca-certificates.crt"] };

/** @returns {string} */
export function rustVersion() {
  return outputOf(["rustc", "--version"]) ?? "";
}

function installRustup() {
  say("Installing rustup for this user.");
  installPackages(DOWNLOADER);
  const server = process.env.RUSTUP_UPDATE_ROOT || "https://static.rust-lang.org/rustup";
  withDownload(`${server}/dist/x86_64-unknown-linux-gnu/rustup-init`, (path) => {
    chmodSync(path, 0o755);
    run([path, "-y", "--no-modify-path", "--profile", "minimal", "--default-toolchain", RUST_VERSION]);
  });
}

export function ensureRust() {
  if (isAtLeast(rustVersion(), RUST_VERSION)) return;
  putFirstOnPath(join(process.env.CARGO_HOME || join(homedir(), ".cargo"), "bin"));
  if (!which("rustup")) installRustup();
  if (isAtLeast(rustVersion(), RUST_VERSION)) return;
  if (!outputOf(["rustup", "toolchain", "list"])?.includes(RUST_VERSION)) {
    say(`Installing Rust ${RUST_VERSION} beside your default toolchain.`);
    run(["rustup", "toolchain", "install", RUST_VERSION, "--profile", "minimal", "--no-self-update"]);
  }
  process.env.RUSTUP_TOOLCHAIN = RUST_VERSION;
}

export function ensureRustLinters() {
  if (outputOf(["cargo", "clippy", "--version"]) && outputOf(["cargo", "fmt", "--version"])) return;
  say("Installing clippy and rustfmt.");
  run(["rustup", "component", "add", "clippy", "rustfmt"]);
}

/** The kernel needs the standard library for bare metal: prebuilt where rustup has it, else as source. */
export function ensureBareMetalTarget() {
  const sysroot = outputOf(["rustc", "--print", "sysroot"]) ?? "";
  if (existsSync(join(sysroot, "lib", "rustlib", BARE_METAL))) return;
  const version = rustVersion().split(" ")[1];
  const prefix = join(cacheDir, `rust-src-${version}`);
  const library = join("lib", "rustlib", "src", "rust", "library");
  const source = [process.env.UNIKILN_RUST_SRC, join(prefix, library), join(sysroot, library)].find(
    (folder) => folder && existsSync(join(folder, "core")),
  );
  if (!source) {
    say(`Installing Rust's ${BARE_METAL} target.`);
    if (which("rustup") && attempt(["rustup", "target", "add", BARE_METAL])) return;
    if (!which("micromamba")) {
      throw new SetupError(
        `Rust's ${BARE_METAL} target cannot be installed. Make \`rustup target add ${BARE_METAL}\` work, or set UNIKILN_RUST_SRC to the library folder of Rust ${version}'s source.`,
      );
    }
    say(`rustup cannot supply it. Installing rust-src ${version} from conda-forge, to build it from source.`);
    withScratch(cacheDir, (folder) => {
      const fresh = join(folder, "prefix");
      run([
        "micromamba",
        "create",
        "-q",
        "-y",
        "-p",
        fresh,
        "-c",
        "conda-forge",
        "--no-deps",
        `rust-src=${version}`,
      ]);
      renameSync(fresh, prefix);
    });
  }
  process.env.UNIKILN_RUST_SRC = source ?? join(prefix, library);
}

/** @returns {string} */
export function goVersion() {
  return outputOf(["go", "version"]) ?? "";
}

export function ensureGo() {
  if (isAtLeast(goVersion(), GO_VERSION)) return;
  const goRoot = join(cacheDir, `go-${GO_VERSION}`);
  if (!existsSync(goRoot)) {
    say(`Installing Go ${GO_VERSION} in ${goRoot}.`);
    installPackages(DOWNLOADER);
    const server = process.env.UNIKILN_GO_MIRROR || "https://dl.google.com/go";
    withDownload(`${server}/go${GO_VERSION}.linux-amd64.tar.gz`, (path) => {
      run(["tar", "-xzf", path, "-C", dirname(path)]);
      renameSync(join(dirname(path), "go"), goRoot);
    });
  }
  putFirstOnPath(join(goRoot, "bin"));
  process.env.GOROOT = goRoot;
}

/** Compiles a module into a static program. Go refuses any dependency that does not match its hash in go.sum.
 * @param {string} cwd @param {string} output @param {string[]} [flags] */
export function goBuild(cwd, output, flags = []) {
  const env = { CGO_ENABLED: "0", GOOS: "linux", GOARCH: "amd64", GOWORK: "off" };
  run(["go", "build", "-mod=readonly", "-trimpath", "-buildvcs=false", ...flags, "-o", output], { cwd, env });
}
