// Builds catalog/NAME into dist/catalog/NAME: a static program called NAME, beside its unikiln.yaml.

import { copyFileSync, mkdirSync, renameSync } from "node:fs";
import { join, resolve } from "node:path";
import { withScratch } from "../lib/download.mjs";
import { whenStale } from "../lib/stamp.mjs";
import { root, run, say } from "../lib/system.mjs";
import { goVersion, rustVersion } from "./toolchains.mjs";

const RUST_TARGET = "x86_64-unknown-linux-gnu";

/** @type {Record<string, { toolchain?: () => string, compile: (cwd: string, output: string) => void }>} */
const ENTRIES = {
  hello: {
    compile(cwd, output) {
      const bare = [
        "-static",
        "-nostdlib",
        "-no-pie",
        "-fno-stack-protector",
        "-fno-asynchronous-unwind-tables",
      ];
      run(["gcc", "-Os", "-s", ...bare, "-Wl,--build-id=none,-z,noseparate-code", "-o", output, "hello.c"], {
        cwd,
      });
    },
  },
  "go-http": {
    toolchain: goVersion,
    compile(cwd, output) {
      const env = { CGO_ENABLED: "0", GOOS: "linux", GOARCH: "amd64", GOWORK: "off" };
      run(["go", "build", "-trimpath", "-buildvcs=false", "-o", output], { cwd, env });
    },
  },
  "rust-http": {
    toolchain: rustVersion,
    compile(cwd, output) {
      const env = { RUSTFLAGS: "-C target-feature=+crt-static" };
      run(["cargo", "build", "--release", "--locked", "--target", RUST_TARGET], { cwd, env });
      copyFileSync(
        resolve(cwd, process.env.CARGO_TARGET_DIR || "target", RUST_TARGET, "release", "rust-http"),
        output,
      );
    },
  },
};

export function buildCatalog() {
  for (const [name, { toolchain, compile }] of Object.entries(ENTRIES)) {
    const [source, built] = [join("catalog", name), join(root, "dist", "catalog", name)];
    const files = [name, "unikiln.yaml"];
    const recipe = {
      stamp: `dist/stamps/catalog-${name}`,
      inputs: [source, "scripts/setup/catalog.mjs"],
      outputs: files.map((file) => join(built, file)),
      toolchain: toolchain?.(),
    };
    whenStale(recipe, () => {
      say(`Building ${name} for the catalog.`);
      withScratch(join(root, "dist"), (scratch) => {
        compile(join(root, source), join(scratch, name));
        copyFileSync(join(root, source, "unikiln.yaml"), join(scratch, "unikiln.yaml"));
        mkdirSync(built, { recursive: true });
        for (const file of files) renameSync(join(scratch, file), join(built, file));
      });
    });
  }
}
