import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { UnikilnError } from "../../core/errors.ts";
import { catalogDir, kernelPath } from "../../host/paths.ts";
import { compile, hello, scratch } from "../test/fixtures.ts";
import { Workspace } from "../workspace.ts";
import { loadInput } from "./index.ts";

const MAIN = "int main(void) { return 0; }";
const goHttp = join(catalogDir, "go-http", "go-http");

const file = (content) => join(scratch({ input: content }), "input");

/** `hello`, with some bytes of its header replaced. */
function patched(changes) {
  const bytes = readFileSync(hello);
  for (const [offset, values] of Object.entries(changes)) bytes.set(values, Number(offset));
  return file(bytes);
}

function archived(command, flags) {
  const folder = scratch({ member: readFileSync(hello) });
  execFileSync(command, [flags, "archive", "member"], { cwd: folder });
  return join(folder, "archive");
}

test.each([
  ["no C library", () => hello],
  ["Go", () => goHttp],
  ["glibc", () => compile(MAIN, ["-static"])],
  ["glibc, position-independent", () => compile(MAIN, ["-static-pie", "-fPIE"])],
  ["no section table", () => patched({ 40: new Uint8Array(8), 60: [0, 0, 0, 0] })],
])("accepts a static program: %s", async (_, make) => {
  const path = make();
  expect((await loadInput({ path })).program).toMatchObject({
    path,
    content: { bytes: readFileSync(path).length },
  });
});

test.each([
  ["empty", () => file(""), /is empty\. Check/],
  ["arm64", () => patched({ 18: [183] }), /built for 64-bit ARM.*GOARCH=amd64/],
  ["32-bit ARM", () => patched({ 4: [1], 18: [40] }), /built for 32-bit ARM.*Rebuild/],
  ["big-endian", () => patched({ 5: [2], 18: [0, 22] }), /built for IBM Z.*Rebuild/],
  ["i386", () => compile("void _start(void) {}", ["-m32", "-nostdlib", "-static"]), /32-bit x86.*Rebuild/],
  ["x32", () => patched({ 4: [1] }), /32-bit \(x32\).*Rebuild/],
  ["FreeBSD", () => patched({ 7: [9] }), /built for FreeBSD.*GOOS=linux/],
  ["Mach-O", () => file(Buffer.from("cffaedfe0c000001", "hex")), /macOS \(Mach-O\).*GOOS=linux/],
  ["universal Mach-O", () => file(Buffer.from("cafebabe00000002", "hex")), /macOS \(Mach-O\).*GOOS=linux/],
  ["Java", () => file(Buffer.from("cafebabe0000003d", "hex")), /Java class.*Use a compiled/],
  ["Windows", () => file("MZ\x90\0\x03\0"), /Windows program.*GOOS=linux/],
  ["source", () => file(MAIN), /is a text file.*Use a compiled/],
  ["Python", () => file("from os import path\n"), /is a text file/],
  ["data", () => file(Buffer.alloc(100)), /not a Linux \(ELF\) program.*Use a compiled/],
  ["gzip", () => file(gzipSync(readFileSync(hello))), /compressed but not a tar archive/],
  ["zip", () => file("PK\x03\x04\x14\0"), /zip that cannot be read/],
  ["static library", () => archived("ar", "rc"), /static library.*Link it/],
  ["object file", () => compile(MAIN, ["-c"]), /object file.*Link it/],
  [
    "shared library",
    () => compile('#include <stdio.h>\nvoid f(void) { puts(""); }', ["-shared", "-fPIC"]),
    /shared library, not a program\. Use/,
  ],
  [
    "shared library that needs no other",
    () => compile("void f(void) {}", ["-shared", "-nostdlib"]),
    /shared library/,
  ],
  ["no code at the entry point", () => patched({ 24: [0, 0, 0, 0x70] }), /damaged.*Build it again/],
  ["kernel", () => kernelPath("minimal"), /kernel or a finished image.*unikiln run/],
])("refuses with the cause and the remedy: %s", async (_, make, reason) => {
  const error = await loadInput(
    { path: make(), name: "upload" },
    new Workspace({ scratch: scratch() }),
  ).catch((thrown) => thrown);
  expect(error).toMatchObject({ code: "unsupported_input", message: expect.stringMatching(reason) });
  expect(error.message).toMatch(/^upload [^\n]*\.$/);
});

test("sees a cut wherever it falls", async () => {
  for (const path of [hello, goHttp]) {
    const bytes = readFileSync(path);
    for (const length of [1, 4, 19, 20, 63, 64, 100, bytes.length >> 1, bytes.length - 1]) {
      await expect(loadInput({ path: file(bytes.subarray(0, length)) })).rejects.toThrow(
        /is truncated.*again/,
      );
    }
  }
});

test("meets any damaged header byte with acceptance or a refusal, never a crash", async () => {
  const original = readFileSync(hello);
  const variants = Array.from({ length: 256 }, (_, offset) => [offset, original.with(offset, 0xff)]);
  const folder = scratch(Object.fromEntries(variants));
  const outcomes = new Set();
  for (const [offset] of variants) {
    const loading = loadInput({ path: join(folder, `${offset}`) });
    outcomes.add(
      await loading.then(
        () => "accepted",
        (error) => (error instanceof UnikilnError ? error.code : error),
      ),
    );
  }
  expect(outcomes).toEqual(new Set(["accepted", "unsupported_input"]));
});
