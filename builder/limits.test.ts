// Each text that a user gives has a limit. What is over it is refused by name, and what is just within it builds.

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { withinTimeLimit } from "../client/files/time-limit.ts";
import { buildImage } from "./index.ts";
import { tarOf } from "./test/containers.ts";
import { hello, scratch, unpack } from "./test/fixtures.ts";

const times = (count: number, line: (index: number) => string): string =>
  Array.from({ length: count }, (_, index) => line(index)).join("");

function build(request: object, path: string = hello) {
  return buildImage({ input: { path }, output: join(scratch(), "image"), untrusted: true, ...request });
}

const withConfig = (text: string) => build({ configPath: join(scratch({ text }), "text") });
const variables = (count: number): string => `env:\n${times(count, (index) => `  KEY${index}: 1\n`)}`;

test.each([
  ["50,000 variables", variables(50_000), /over 256 KiB of text/],
  ["15,000 variables", variables(15_000), /line 2 has 15000 items/],
  ["1,001 variables", variables(1001), /"env" must have at most 1000 items, not 1001/],
  ["101 aliases", `user: &a x\nargs: [${"*a,".repeat(101)}]`, /over 100 aliases by line 2/],
  [
    "aliases of aliases",
    `a0: &a0 [x]\n${times(30, (i) => `a${i + 1}: &a${i + 1} [*a${i}, *a${i}]\n`)}`,
    /too often/,
  ],
  ["deep lists", `args: ${"[".repeat(17)}${"]".repeat(17)}`, /nested over 16 deep/],
  ["1,001 files", `files: [${"a:/a,".repeat(1001)}]`, /"files" must have at most 1000 items/],
  [
    "101 headers",
    `headers:\n${times(101, (index) => `  h${index}: 1\n`)}`,
    /"headers" must have at most 100/,
  ],
  ["a long path", `path: /${"a".repeat(8192)}`, /"path" must be at most 8 KiB/],
])("a unikiln.yaml with %s is refused", async (_, text, message) => {
  await expect(withConfig(text)).rejects.toThrow(message);
});

test("a unikiln.yaml with 1,000 variables builds", async () => {
  expect((await withConfig(variables(1000))).manifest.env).toMatchObject({ KEY0: "1", KEY999: "1" });
});

test.each([
  [{ args: Array(1001).fill("a") }, /"args" must have at most 1000 items/],
  [{ args: ["é".repeat(65_536)] }, /"args" must have no item of over 131071 bytes/],
  [
    { env: { A: "a".repeat(1e5), B: "b".repeat(1e5), C: "c".repeat(1e5) } },
    /"env" must be at most 256 KiB in all/,
  ],
  [{ keep: Array(1001).fill("/a") }, /"keep" must have at most 1000 items/],
  [{ workdir: "/a".repeat(2048) }, /"workdir" must be at most 4095 bytes/],
])("settings over a limit are refused: %#", async (settings, message) => {
  await expect(build({ settings })).rejects.toThrow(message);
});

test.each([
  ["/etc/passwd", "#".repeat(4 * 2 ** 20 + 1), /\/etc\/passwd is over 4\.0 MiB/],
  ["/etc/ld.so.conf", "#".repeat(65_537), /ld\.so\.conf is over 64 KiB/],
  ["/etc/ld.so.conf", times(1025, (index) => `/${index}\n`), /lists over 1024 folders/],
])("an image's %s over its limit is refused (%#)", async (guest, text, message) => {
  await expect(build({ files: [{ host: join(scratch({ text }), "text"), guest }] })).rejects.toThrow(message);
});

test("an archive's folder may be listed inside itself, but not without limit", async () => {
  const archive = async (files: string): Promise<string> => {
    const entries = [
      { name: "unikiln.yaml", body: `program: hello\nfiles: [${files}]` },
      { name: "hello", body: readFileSync(hello) },
      ...Array.from({ length: 1000 }, (_, index) => ({ name: `site/${index}`, body: "" })),
    ];
    return join(scratch({ tar: await tarOf(entries) }), "tar");
  };
  const root = await unpack((await build({}, await archive("site:/a, site:/a/b"))).path);
  expect(["a", "a/b"].map((path) => readdirSync(join(root, path)).length)).toEqual([1001, 1000]);
  await expect(build({}, await archive(times(500, (index) => `site:/${index},`)))).rejects.toThrow(
    /over 500000 files/,
  );
  await expect(build({}, await archive(`site:${"/a".repeat(2048)}`))).rejects.toThrow(/over 4095 bytes/);
});

test("a file of blank lines holds no rules", async () => {
  const path = join(scratch({ "a.nft": "\n".repeat(4e6) }), "a.nft");
  await expect(build({}, path)).rejects.toThrow(/holds no rules/);
});

test("work that would not end is stopped, even inside a regular expression", () => {
  const endless = () => /^(a+)+$/.test(`${"a".repeat(64)}b`);
  expect(() => withinTimeLimit("Matching", "Simplify it", endless, 0.05)).toThrow(
    expect.objectContaining({
      code: "build_limit",
      message: "Matching took over 0.05 seconds. Simplify it.",
    }),
  );
});
