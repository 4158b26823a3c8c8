// A root that is compressed, or left on its disk, must read as it does on Linux when it is neither.
import { execFileSync } from "node:child_process";
import { createCipheriv } from "node:crypto";
import { appendFileSync, copyFileSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { runChild } from "../host/child.ts";
import { withImage } from "../runner/image.ts";
import { runImage, withGuest } from "../runner/index.ts";
import { readNamer } from "../runner/profile/symbols.ts";
import { openRootFile } from "../runner/root-file.ts";
import { folder, imageOf, program } from "../runner/test/fixtures.ts";

const KIB = 1024;
const text = (bytes) =>
  Buffer.from(Array.from({ length: bytes / 4 + 1 }, (_, n) => `line ${n >> 2}\n`).join("")).subarray(
    0,
    bytes,
  );
const noise = (bytes) =>
  createCipheriv("aes-128-ctr", Buffer.alloc(16), Buffer.alloc(16)).update(Buffer.alloc(bytes));
const FILES = {
  inline: text(100),
  page: text(4 * KIB),
  "page-and-byte": text(4 * KIB + 1),
  extent: text(128 * KIB),
  "extent-and-byte": text(128 * KIB + 1),
  zeros: Buffer.alloc(300 * KIB + 5),
  noise: noise(140 * KIB + 3),
  mixed: Buffer.concat([text(128 * KIB), noise(200 * KIB), text(100 * KIB), noise(90 * KIB + 7)]),
};

let [plain, compressed, expected] = ["", "", ""];

async function outputOf(options) {
  return withGuest(options, async (guest) => ({ ...(await guest.ended(60)), text: guest.console.text() }));
}

async function fileIn(image, path) {
  return withImage(image, async (opened) => {
    const file = await openRootFile(opened, path);
    return file && Buffer.from(await file.read(0, file.bytes));
  });
}

beforeAll(async () => {
  const data = join(folder, "data");
  mkdirSync(data);
  for (const [name, bytes] of Object.entries(FILES))
    for (const copy of [0, 1, 2, 3]) writeFileSync(join(data, `${name}.${copy}`), bytes);
  const settings = { args: Object.keys(FILES).map((name) => `/data/${name}`), network: true };
  const build = (compress) =>
    imageOf({ path: program("../../builder/test/read-files") }, { ...settings, compress }, [
      { host: data, guest: "/data" },
    ]);
  [plain, compressed] = [await build(false), await build(true)];
  expected = (await outputOf({ image: plain, target: "linux" })).text;
  expect(expected.match(/^\/data\/\S+( [0-9a-f]{8,}){4}$/gm)).toHaveLength(Object.keys(FILES).length);
}, 60_000);

test.each([
  ["the unikernel pages a plain root from its disk", () => ({ image: plain })],
  ["the unikernel pages a compressed root", () => ({ image: compressed })],
  ["and does so when memory is short", () => ({ image: compressed, memoryMib: 12 })],
  ["Linux mounts a compressed root", () => ({ image: compressed, target: "linux" })],
])("%s", async (_, options) => {
  expect(await outputOf(options())).toMatchObject({ exitCode: 0, signal: 0, text: expected });
});

test("a compressed image boots by -kernel alone", async () => {
  const flags = [
    "-M",
    "microvm",
    "-cpu",
    "max",
    "-m",
    "64",
    "-nographic",
    "-no-reboot",
    "-kernel",
    compressed,
  ];
  const { stdout } = await runChild(["qemu-system-x86_64", ...flags], { timeoutMs: 60_000 });
  expect(stdout.replaceAll("\r", "")).toContain(expected);
});

test("fsck.erofs and the runner read the same files from it", async () => {
  const { root } = await withImage(compressed, async (image) => image);
  expect(root.bytes).toBeLessThan((await withImage(plain, async (image) => image)).root.bytes * 0.6);
  writeFileSync(join(folder, "root"), readFileSync(compressed).subarray(root.offset));
  execFileSync("fsck.erofs", [`--extract=${join(folder, "unpacked")}`, join(folder, "root")]);
  for (const [name, bytes] of Object.entries(FILES)) {
    expect(readFileSync(join(folder, "unpacked", "data", `${name}.0`)).equals(bytes), name).toBe(true);
    for (const image of [plain, compressed])
      expect((await fileIn(image, `/data/${name}.0`)).equals(bytes), name).toBe(true);
  }
  expect(await fileIn(compressed, "/data/absent")).toBeUndefined();
});

test("a damaged extent gives an error, and not a crash", async () => {
  const bytes = readFileSync(compressed);
  // Past the folders, the first such line begins an LZ4 block of a file that is only read.
  const at = bytes.indexOf("line 0\n", bytes.lastIndexOf("zeros.3") + 8 * KIB);
  writeFileSync(join(folder, "damaged.img"), bytes.fill(0xff, at - 1, at + 4 * KIB));
  expect((await outputOf({ image: join(folder, "damaged.img") })).text).toMatch(/^\/data\/\S+ 0 /m);
});

test("files that are never used take no guest memory", async () => {
  writeFileSync(join(folder, "unused"), noise(24 << 20));
  const settings = { args: ["/data/page"], network: true };
  const files = [
    { host: join(folder, "data"), guest: "/data" },
    { host: join(folder, "unused"), guest: "/unused" },
  ];
  const image = await imageOf({ path: program("../../builder/test/read-files") }, settings, files);
  expect(await outputOf({ image, memoryMib: 8 })).toMatchObject({ exitCode: 0, signal: 0 });
});

test("debugging sections go, and the names of functions stay", async () => {
  const [source, path, packed] = ["debug.c", "debug", "packed"].map((name) => join(folder, name));
  const types = Array.from({ length: 500 }, (_, n) => `struct type_${n} { int field_${n}; };`).join("\n");
  writeFileSync(
    source,
    `${types}\nint named_function(void) { __builtin_trap(); }\nint main(void) { return named_function(); }`,
  );
  execFileSync("gcc", ["-g", "-fno-eliminate-unused-debug-types", source, "-o", path]);
  // As a packer leaves it.
  copyFileSync(path, packed);
  appendFileSync(packed, "payload");
  const image = await imageOf({ path }, { compress: true }, [{ host: packed, guest: "/packed" }]);
  expect((await runImage({ image, timeoutSeconds: 60 })).reason).toMatch(/SIGILL.* in named_function /);
  expect((await fileIn(image, "/packed")).equals(readFileSync(packed))).toBe(true);

  await withImage(image, async (opened) => {
    const stripped = await openRootFile(opened, opened.manifest.program);
    expect(stripped.bytes).toBeLessThan(statSync(path).size / 2);
    writeFileSync(join(folder, "stripped"), await stripped.read(0, stripped.bytes));
    expect(execFileSync("readelf", ["-SW", join(folder, "stripped")], { encoding: "utf8" })).not.toContain(
      ".debug",
    );
    const address = /^(\w+) T named_function/m.exec(execFileSync("nm", [path], { encoding: "utf8" }))[1];
    expect((await readNamer(stripped.read))(Number.parseInt(address, 16))).toBe("named_function");
  });
});

test("an image that compression would make larger stays as it is", async () => {
  const [usual, asked] = [
    await imageOf({ catalog: "hello" }),
    await imageOf({ catalog: "hello" }, { compress: true }),
  ];
  expect(statSync(asked).size).toBe(statSync(usual).size);
});
