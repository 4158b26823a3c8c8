import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import {
  copyFileSync,
  existsSync,
  lstatSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  truncateSync,
} from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { kernelPath } from "../host/paths.ts";
import { buildImage, listCatalog } from "./index.ts";
import { compile, hello, openImage, scratch, unpack } from "./test/fixtures.ts";

const EXIT = "mov $60, %eax; syscall";
const bare = (code) => compile(`asm(".globl _start; _start: ${code}");`, ["-static", "-nostdlib"]);

function build(request = {}) {
  return buildImage({ input: { path: hello }, output: join(scratch(), "image"), ...request });
}

/** Each loadable segment as readelf sees it: offset, virtual and physical address, file and memory size. */
function loadSegments(path) {
  const lines = execFileSync("readelf", ["-lW", path], { encoding: "utf8" }).match(/^ +LOAD .*/gm);
  return lines.map((line) => line.trim().split(/ +/).slice(1, 6).map(BigInt));
}

describe("the image", () => {
  test("is the kernel and one more segment, at the page after the kernel's end", async () => {
    const image = await build();
    const kernel = loadSegments(kernelPath(image.variant));
    const segments = loadSegments(image.path);
    const [offset, virtual, physical, fileBytes] = segments.pop();
    const loaded = (path, [offset, ...place]) => [
      ...place,
      readFileSync(path)
        .subarray(Number(offset), Number(offset + place[2]))
        .toString("hex"),
    ];
    expect(segments.map((it) => loaded(image.path, it))).toEqual(
      kernel.map((it) => loaded(kernelPath(image.variant), it)),
    );
    const [, lastVirtual, lastPhysical, , lastBytes] = kernel.at(-1);
    expect(physical).toBe((lastPhysical + lastBytes + 4095n) & ~4095n);
    expect(virtual - physical).toBe(lastVirtual - lastPhysical);
    const bytes = readFileSync(image.path);
    expect(bytes.toString("latin1", Number(offset), Number(offset) + 12)).toBe("UNIKILN\0\x01\0\0\0");
    expect([Number(offset + fileBytes), image.bytes]).toEqual([bytes.length, bytes.length]);
    expect(image.sha256).toBe(createHash("sha256").update(bytes).digest("hex"));
  });

  test("carries the settings", async () => {
    const settings = {
      args: ["", "a b", "é=\n"],
      env: { HOME: "/h", A: "x=y" },
      workdir: "/w/x",
      network: false,
    };
    const { path } = await build({ settings });
    expect((await openImage(path)).manifest).toEqual({
      program: "/app/hello",
      args: ["/app/hello", "", "a b", "é=\n"],
      env: { PATH: expect.stringContaining("/usr/bin"), HOME: "/h", A: "x=y" },
      workdir: "/w/x",
      uid: 0,
      gid: 0,
      cpus: 1,
      variant: "minimal",
    });
    expect(statSync(join(await unpack(path), "w/x")).isDirectory()).toBe(true);
  });

  test("is the same for an upload, which has no mode or time, as for the file itself", async () => {
    const upload = join(scratch({ blob: readFileSync(hello) }), "blob");
    expect((await build({ input: { path: upload, name: "hello" } })).sha256).toBe((await build()).sha256);
  });

  test.each([
    ["../../etc/passwd", "passwd"],
    ["C:\\Users\\me\\server", "server"],
    ["..", "program"],
    ["a\0\x1b\nb", "ab"],
    ["x".repeat(300), "program"],
  ])("keeps an upload named %j inside /app", async (name, file) => {
    expect((await build({ input: { path: hello, name } })).manifest.program).toBe(`/app/${file}`);
  });

  test("is refused over 1.5 GiB, before anything is written", async () => {
    const folder = scratch({ big: "" });
    truncateSync(join(folder, "big"), 1536 * 2 ** 20);
    const request = { output: join(folder, "image"), files: [{ host: join(folder, "big"), guest: "/big" }] };
    await expect(build(request)).rejects.toMatchObject({
      code: "too_large",
      message: expect.stringContaining("1.5 GiB"),
    });
    expect(readdirSync(folder)).toEqual(["big"]);
  });
});

describe("the root filesystem", () => {
  test("has the program, the mount points and the user and host tables", async () => {
    const root = await unpack((await build()).path);
    expect(readdirSync(root)).toEqual(["app", "dev", "etc", "proc", "root", "sys", "tmp"]);
    expect(readFileSync(join(root, "app/hello"))).toEqual(readFileSync(hello));
    expect(statSync(join(root, "app/hello")).mode & 0o7777).toBe(0o755);
    expect(statSync(join(root, "tmp")).mode & 0o7777).toBe(0o1777);
    expect(readFileSync(join(root, "etc/passwd"), "utf8")).toMatch(/^root:x:0:0:/);
    expect(readFileSync(join(root, "etc/group"), "utf8")).toMatch(/^root:x:0:/);
    expect(readFileSync(join(root, "etc/hosts"), "utf8")).toMatch(/^127.0.0.1\tlocalhost/);
  });

  test("merges folders, lets a later file win, and puts a file inside a path that ends in a slash", async () => {
    const host = scratch({ "one/a": "1", "one/b": "1", "two/b": "2", hosts: "mine", "top/t": "t" });
    symlinkSync("hosts", join(host, "link"));
    const pairs = { one: "/d", two: "/d/", hosts: "/etc/", link: "/../followed", top: "/" };
    const files = Object.entries(pairs).map(([name, guest]) => ({ host: join(host, name), guest }));
    const root = await unpack((await build({ files })).path);
    const read = (path) => readFileSync(join(root, path), "utf8");
    expect(["d/a", "d/b", "etc/hosts", "followed", "t"].map(read)).toEqual(["1", "2", "mine", "mine", "t"]);
    expect(existsSync(join(root, "etc/passwd"))).toBe(true);
  });

  test("can take the folder that holds the program and the last image, and not grow", async () => {
    const folder = scratch({ page: "text" });
    copyFileSync(hello, join(folder, "hello"));
    const request = {
      input: { path: join(folder, "hello") },
      output: join(folder, "image"),
      files: [{ host: folder, guest: "/app" }],
    };
    await build(request);
    expect(readdirSync(join(await unpack((await build(request)).path), "app"))).toEqual(["hello", "page"]);
  });

  test.each([
    ["/tmp", /\/tmp would be both a file and a folder/],
    ["/etc", /\/etc would be both a file and a folder/],
    ["/.", /\/ would be both a file and a folder/],
    ["/app/hello", /is the program's own path/],
    ["/proc/x", /The kernel supplies \/proc/],
    ["relative", /is not an absolute path/],
    [`/${"n".repeat(256)}`, /over 255 bytes/],
  ])("refuses a file at %s", async (guest, message) => {
    const host = join(scratch({ file: "" }), "file");
    await expect(build({ files: [{ host, guest }] })).rejects.toThrow(message);
  });

  test("names an extra file that is missing", async () => {
    const host = join(scratch(), "absent");
    await expect(build({ files: [{ host, guest: "/x" }] })).rejects.toThrow(
      `Cannot read ${host}: there is no such file`,
    );
  });
});

describe("the output", () => {
  test("is left as it was, with nothing beside it, when a build is cancelled", async () => {
    const folder = scratch({ image: "old" });
    const request = { output: join(folder, "image"), signal: AbortSignal.abort() };
    await expect(build(request)).rejects.toMatchObject({ code: "cancelled" });
    expect([readdirSync(folder), readFileSync(request.output, "utf8")]).toEqual([["image"], "old"]);
  });

  test("is never the program, a folder or a pipe", async () => {
    const folder = scratch({ program: readFileSync(hello) });
    const input = { path: join(folder, "program") };
    symlinkSync("program", join(folder, "alias"));
    execFileSync("mkfifo", [join(folder, "pipe")]);
    await expect(build({ input, output: join(folder, "alias") })).rejects.toThrow(/would overwrite/);
    await expect(build({ output: folder })).rejects.toThrow(/not an ordinary file/);
    await expect(build({ output: join(folder, "pipe") })).rejects.toThrow(/not an ordinary file/);
    await expect(build({ output: join(folder, "no/image") })).rejects.toThrow(
      /Cannot write .*no such file or folder/,
    );
    expect(readFileSync(input.path)).toEqual(readFileSync(hello));
  });

  test("is written through a symbolic link", async () => {
    const folder = scratch({ real: "old" });
    symlinkSync("real", join(folder, "link"));
    const { bytes } = await build({ output: join(folder, "link") });
    expect(lstatSync(join(folder, "link")).isSymbolicLink()).toBe(true);
    expect(statSync(join(folder, "real")).size).toBe(bytes);
  });
});

describe("the catalog", () => {
  test("builds each entry on the smallest kernel that serves it", async () => {
    const built = {};
    for (const { name, description, run } of await listCatalog()) {
      const image = await build({ input: { catalog: name } });
      expect([description === "", image.run]).toEqual([false, run]);
      built[name] = [image.manifest.variant, run.port];
    }
    expect(built).toMatchObject({
      hello: ["minimal", undefined],
      "go-http": ["network", 8080],
      "rust-http": ["network", 8080],
    });
  });

  test.each(["nope", "", "../catalog/hello"])("lists its entries when asked for %j", async (catalog) => {
    await expect(build({ input: { catalog } })).rejects.toThrow(/Choose one of: .*go-http, .*hello, /);
  });
});

test.each([
  ["only writes and exits", () => hello, {}, "minimal"],
  ["is told to have the network", () => hello, { network: true }, "network"],
  ["has two vCPUs", () => hello, { cpus: 2 }, "full"],
  ["opens a socket", () => bare(`mov $41, %eax; xor %edi, %edi; syscall; ${EXIT}`), {}, "network"],
  ["computes its call's number", () => bare(`mov $1, %eax; add %edi, %eax; syscall; ${EXIT}`), {}, "network"],
  ["jumps to a call", () => bare(`mov $57, %eax; jmp 1f; mov $1, %eax; 1: syscall; ${EXIT}`), {}, "network"],
  [
    "sets other registers before its call",
    () => bare("mov $60, %eax; mov %rsp, %rdi; add $1, %edi; syscall"),
    {},
    "minimal",
  ],
  [
    "calls a function that writes",
    () => bare(`call 1f; ${EXIT}; 1: mov $1, %eax; syscall; ret`),
    {},
    "minimal",
  ],
  [
    "forks on one of two paths",
    () => bare(`mov $57, %eax; jz 1f; mov $1, %eax; 1: syscall; ${EXIT}`),
    {},
    "network",
  ],
  ["changes a part of the number", () => bare(`mov $1, %eax; mov $57, %al; syscall; ${EXIT}`), {}, "network"],
  ["uses a call's result as a number", () => bare(`mov $39, %eax; syscall; syscall; ${EXIT}`), {}, "network"],
  ["jumps through a register", () => bare(`jz 1f; jmp *%rbx; 1: ${EXIT}`), {}, "network"],
  ["uses the 32-bit interface", () => bare(`mov $2, %eax; int $0x80; ${EXIT}`), {}, "network"],
  ["returns into other code", () => bare(`push $1f; ret; 1: mov $57, %eax; syscall; ${EXIT}`), {}, "network"],
  ["is dynamic", () => "/usr/bin/true", { network: false }, "network"],
])("picks the kernel for a program that %s", async (_, make, settings, variant) => {
  expect((await build({ input: { path: make() }, settings })).variant).toBe(variant);
});
