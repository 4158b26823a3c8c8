// Compiles the test programs and builds their images, in a folder that goes when the test file ends.

import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { afterAll } from "vitest";
import { type BuildRequest, buildImage } from "../../builder/index.ts";
import { runChecked } from "../../host/child.ts";

export const sourceDir: string = import.meta.dirname;
export const scratchDir: string = mkdtempSync(join(tmpdir(), "unikiln-kernel-test-"));
afterAll(() => rmSync(scratchDir, { recursive: true, force: true }));

const MUSL = "/usr/lib/x86_64-linux-musl";
// The checks make wrong calls on purpose, which fortified headers refuse to compile.
const C_FLAGS = ["-O1", "-fPIE", "-U_FORTIFY_SOURCE", "-Werror=implicit-function-declaration"];

const COMPILERS = {
  glibc: ["gcc", ...C_FLAGS],
  // musl comes without Linux's own headers.
  musl: ["musl-gcc", ...C_FLAGS, "-idirafter", "/usr/include", "-idirafter", "/usr/include/x86_64-linux-gnu"],
} as const;

/** Each way to link a C program. */
export const FLAVOURS = {
  glibc: { libc: "glibc", link: ["-static", "-no-pie"] },
  "glibc-pie": { libc: "glibc", link: ["-static-pie"] },
  "glibc-dynamic": { libc: "glibc", link: ["-pie"] },
  "glibc-dynamic-no-pie": { libc: "glibc", link: ["-no-pie"] },
  musl: { libc: "musl", link: ["-static", "-no-pie"] },
  "musl-dynamic": { libc: "musl", link: ["-pie"] },
  // musl-gcc has no -static-pie, so its start files are named.
  "musl-pie": {
    libc: "musl",
    link: [
      "-static",
      "-nostartfiles",
      "-Wl,-pie,--no-dynamic-linker",
      `${MUSL}/rcrt1.o`,
      `${MUSL}/crti.o`,
      `${MUSL}/crtn.o`,
    ],
  },
} as const;
export type Flavour = keyof typeof FLAVOURS;

/** The C files in one folder of the suite. */
export function sourcesIn(folder: string): string[] {
  const names = readdirSync(join(sourceDir, folder)).filter((name) => name.endsWith(".c"));
  return names.sort().map((name) => join(sourceDir, folder, name));
}

const objects = new Map<string, string>();

async function objectOf(source: string, libc: keyof typeof COMPILERS): Promise<string> {
  const key = `${libc} ${source}`;
  const object = objects.get(key) ?? join(scratchDir, `${objects.size}-${basename(source)}.o`);
  if (!objects.has(key)) await runChecked([...COMPILERS[libc], "-c", source, "-o", object]);
  objects.set(key, object);
  return object;
}

export function newPath(name: string): string {
  return join(mkdtempSync(join(scratchDir, `${name}-`)), name);
}

export async function compileC(name: string, sources: string[], flavour: Flavour): Promise<string> {
  const { libc, link } = FLAVOURS[flavour];
  const output = newPath(name);
  const inputs = [];
  for (const source of sources) inputs.push(await objectOf(source, libc));
  await runChecked([COMPILERS[libc][0], ...link, ...inputs, "-pthread", "-lm", "-o", output]);
  return output;
}

export async function compileLibrary(source: string, flavour: Flavour): Promise<string> {
  const output = newPath("library");
  await runChecked([COMPILERS[FLAVOURS[flavour].libc][0], "-shared", "-fPIC", source, "-o", output]);
  return output;
}

/** With cgo, which is Go's default, a program that uses the network is dynamic. */
export async function compileGo(source: string, cgo: "0" | "1" = "0"): Promise<string> {
  const output = newPath("go");
  // With -trimpath, as for the catalog, Go finds its standard library already compiled.
  await runChecked([
    "env",
    `CGO_ENABLED=${cgo}`,
    "GOWORK=off",
    "go",
    "build",
    "-trimpath",
    "-o",
    output,
    source,
  ]);
  return output;
}

export async function compileRust(source: string): Promise<string> {
  const output = newPath("rust");
  const flags = ["--edition=2024", "-Dwarnings", "-Ctarget-feature=+crt-static", "-Cstrip=debuginfo"];
  await runChecked(["rustc", ...flags, source, "-o", output]);
  return output;
}

export async function imageOf(
  path: string,
  extras: Pick<BuildRequest, "settings" | "files"> = {},
): Promise<string> {
  return (await buildImage({ input: { path }, output: newPath("image"), ...extras })).path;
}
