// The real loader is the judge: each image is unpacked, and its program run inside it.

import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { newFolder, resolve } from "../../client/files/tree.ts";
import { buildImage } from "../index.ts";
import { compile, hello, scratch, unpack } from "../test/fixtures.ts";
import { Linker } from "./linker.ts";
import { mirror, offered, readLoaderConfig, wholeMachine } from "./supply.ts";

const MAIN = '#include <stdio.h>\nint f(void); int main(void) { printf("%d", f()); }';

function build(path, request = {}) {
  return buildImage({ input: { path }, output: join(scratch(), "image"), ...request });
}

async function run({ path, manifest }) {
  const inside = ["--user", "--map-root-user", `--root=${await unpack(path)}`, ...manifest.args];
  return execFileSync("unshare", inside, { encoding: "utf8", env: manifest.env });
}

/** bin/app, which needs lib/libf.so.1, which needs lib/libg.so.1. */
function project(flags, libraryFlags = ["-Wl,-rpath,$ORIGIN"]) {
  const cwd = scratch({
    "bin/a.c": MAIN,
    "lib/f.c": "int g(void); int f(void) { return g(); }",
    "lib/g.c": "int g(void) { return 42; }",
  });
  const gcc = (line, more = []) => execFileSync("gcc", [...line.split(" "), ...more], { cwd });
  gcc("-shared -fPIC lib/g.c -Wl,-soname,libg.so.1 -o lib/libg.so.1");
  gcc("-shared -fPIC lib/f.c lib/libg.so.1 -Wl,-soname,libf.so.1 -o lib/libf.so.1", libraryFlags);
  gcc("bin/a.c lib/libf.so.1 -Wl,-rpath-link,lib -o bin/app", flags);
  return { app: join(cwd, "bin/app"), lib: join(cwd, "lib") };
}

test("packs libraries found through RUNPATH and $ORIGIN", async () => {
  expect(await run(await build(project(["-Wl,-rpath,$ORIGIN/../lib"]).app))).toBe("42");
});

test("RPATH reaches a library's libraries, and RUNPATH does not", async () => {
  expect(await run(await build(project(["-Wl,--disable-new-dtags,-rpath,$ORIGIN/../lib"], []).app))).toBe(
    "42",
  );
  await expect(build(project(["-Wl,--enable-new-dtags,-rpath,$ORIGIN/../lib"], []).app)).rejects.toThrow(
    /libf\.so\.1 needs libg\.so\.1, which cannot be found/,
  );
});

test("finds libraries through LD_LIBRARY_PATH, and through the image's ld.so.conf", async () => {
  const { app, lib } = project([], []);
  await expect(build(app)).rejects.toThrow("/app/app needs libf.so.1, which cannot be found");
  expect(await run(await build(app, { settings: { env: { LD_LIBRARY_PATH: lib } } }))).toBe("42");
  const files = [
    { host: lib, guest: "/opt/f" },
    { host: join(scratch({ conf: "/opt/f # here\n" }), "conf"), guest: "/etc/ld.so.conf.d/f.conf" },
  ];
  expect(await run(await build(app, { files }))).toBe("42");
});

test("finds libraries through this machine's ld.so.conf and what it includes", async () => {
  const { app, lib } = project([], []);
  const etc = scratch({
    conf: "include d/*.conf\ninclude conf",
    "d/a.conf": `# x\n${lib}\n`,
    "d/b.old": "/no",
  });
  const folders = readLoaderConfig(join(etc, "conf"));
  expect(folders).toEqual([lib]);
  const root = newFolder();
  mirror(root, app, offered(wholeMachine, app));
  const supply = { ...wholeMachine, configuredFolders: () => folders };
  expect(await new Linker(root, supply, { env: {}, workdir: "/" }).link(app)).toEqual([]);
  expect(resolve(root, join(lib, "libg.so.1")).node).toBeDefined();
});

test("an upload gets the stated libraries, and no other file of this machine", async () => {
  const plain = compile(`${MAIN} int f(void) { return 7; }`, ["-no-pie"]);
  expect(await run(await build(plain, { untrusted: true }))).toBe("7");
  const { app, lib } = project(["-Wl,-rpath,$ORIGIN/../lib"]);
  await expect(build(app, { untrusted: true, settings: { env: { LD_LIBRARY_PATH: lib } } })).rejects.toThrow(
    /needs libf\.so\.1.*only common libraries/,
  );
  const script = join(scratch({ s: `#!${hello}\n` }), "s");
  await expect(build(script, { untrusted: true })).rejects.toThrow(`needs ${hello}`);
  const interpreted = compile("int main(void) {}", [`-Wl,--dynamic-linker=${hello}`]);
  await expect(build(interpreted, { untrusted: true })).rejects.toThrow(`needs ${hello}`);
});

test("an extension module brings its libraries, and one that cannot load is named", async () => {
  const { lib } = project([]);
  const lines = [];
  const files = [{ host: join(lib, "libf.so.1"), guest: "/plugins/f.so" }];
  const root = await unpack((await build(hello, { files })).path);
  expect(readdirSync(join(root, "plugins"))).toEqual(["f.so", "libg.so.1"]);
  await build(hello, { files, untrusted: true, log: (line) => lines.push(line) });
  expect(lines).toContainEqual(expect.stringContaining("/plugins/f.so needs libg.so.1"));
});

test.each([
  ["plain", '#!/bin/sh\nexec "$@"\n'],
  ["through env", '#!/usr/bin/env bash\nexec "$@"\n'],
  ["saved on Windows", '\ufeff#!/bin/sh\r\nexec "$@"\r\n'],
])("a script gets its interpreter: %s", async (_, text) => {
  const request = { files: [{ host: "/bin/echo", guest: "/bin/echo" }], settings: { args: ["echo", "hi"] } };
  expect(await run(await build(join(scratch({ text }), "text"), request))).toBe("hi\n");
});

test("an installed program keeps its path, and can look up the user that it runs as", async () => {
  const image = await build("/usr/bin/id", { settings: { user: "web", args: ["web"] } });
  expect(image.manifest).toMatchObject({
    program: "/usr/bin/id",
    uid: 1000,
    gid: 1000,
    env: { HOME: "/home/web" },
  });
  expect(await run(image)).toBe("uid=1000(web) gid=1000(web) groups=1000(web)\n");
});

test("only a program that checks certificates gets them", async () => {
  const bundle = "/etc/ssl/certs/ca-certificates.crt";
  const checking = compile('#include <stdlib.h>\nint main(void) { return !getenv("SSL_CERT_FILE"); }', []);
  expect(readFileSync(join(await unpack((await build(checking)).path), bundle))).toEqual(
    readFileSync(bundle),
  );
  expect(existsSync(join(await unpack((await build(hello)).path), bundle))).toBe(false);
});

test.each([false, true])("packs musl's loader (upload: %s)", async (untrusted) => {
  const cwd = scratch({ "a.c": `${MAIN} int f(void) { return 5; }` });
  execFileSync("musl-gcc", ["a.c", "-o", "app"], { cwd });
  expect(await run(await build(join(cwd, "app"), { untrusted }))).toBe("5");
});

/** `app`, and a library whose `f` returns 42. Neither says where the library is. */
function withLibrary(compiler, libraryFlags, appFlags, main = MAIN) {
  const cwd = scratch({ "a.c": main, "f.c": "int f(void) { return 42; }" });
  execFileSync(compiler, ["-shared", "-fPIC", "f.c", "-o", "libfoo.so", ...libraryFlags], { cwd });
  execFileSync(compiler, ["a.c", "-o", "app", ...appFlags], { cwd });
  return { app: join(cwd, "app"), host: join(cwd, "libfoo.so"), cwd };
}

describe.each(["gcc", "musl-gcc"])("a library from %s, added as an extra file,", (compiler) => {
  const OPENS = `#include <dlfcn.h>\n#include <stdio.h>
    int main(void) { printf("%d", ((int (*)(void))dlsym(dlopen("libfoo.so", RTLD_NOW), "f"))()); }`;

  test.each([
    ["at the top", "/libfoo.so", [], ["-L.", "-lfoo"]],
    ["beside the program", "/app/libfoo.so", [], ["-L.", "-lfoo"]],
    ["under a name that is not its SONAME", "/x/libfoo.so.1.2", ["-Wl,-soname,libfoo.so.1"], ["libfoo.so"]],
    ["by a program that names its path", "/x/libfoo.so", [], ["./libfoo.so"]],
    ["by dlopen", "/libfoo.so", [], [], OPENS],
  ])("is found %s", async (_, guest, libraryFlags, appFlags, main) => {
    const { app, host } = withLibrary(compiler, libraryFlags, appFlags, main);
    expect(await run(await build(app, { untrusted: true, files: [{ host, guest }] }))).toBe("42");
  });

  test("is found inside an extra folder", async () => {
    const { app, cwd } = withLibrary(compiler, [], ["-L.", "-lfoo"]);
    expect(await run(await build(app, { files: [{ host: cwd, guest: "/opt/x" }] }))).toBe("42");
  });
});

test("an extra library finds another, and takes the place of this machine's", async () => {
  const { app, lib } = project([], []);
  const files = ["libf.so.1", "libg.so.1"].map((name, at) => ({ host: join(lib, name), guest: `/${at}/x` }));
  expect(await run(await build(app, { untrusted: true, files }))).toBe("42");
  const own = withLibrary("gcc", ["-Wl,-soname,libz.so.1"], ["libfoo.so"]);
  for (const untrusted of [false, true]) {
    const request = { untrusted, files: [{ host: own.host, guest: "/libz.so.1" }] };
    expect(await run(await build(own.app, request))).toBe("42");
  }
});

test("a script's interpreter may be an extra file with no execute bit", async () => {
  const folder = scratch({ script: "#!/opt/bin/say hello\n", say: readFileSync("/bin/echo") });
  const files = [{ host: join(folder, "say"), guest: "/say" }];
  expect(await run(await build(join(folder, "script"), { untrusted: true, files }))).toBe(
    "hello /app/script\n",
  );
});

describe("a catalog entry in the service", () => {
  const nginx = (request) => build("", { input: { catalog: "nginx" }, untrusted: true, ...request });

  test("keeps its libraries beside a user's files and variables", async () => {
    const files = [{ host: join(scratch({ page: "mine" }), "page"), guest: "/srv/www/index.html" }];
    const image = await nginx({ files, settings: { args: ["-v"], env: { LD_LIBRARY_PATH: "/x" } } });
    expect(await run(image)).toBe("");
    expect(readFileSync(join(await unpack(image.path), "srv/www/index.html"), "utf8")).toBe("mine");
  });

  test("takes no file of this machine that a user's file or variable names", async () => {
    const { app, lib } = project([]);
    const planted = scratch({ "libc.so.6": readFileSync(join(lib, "libg.so.1")), conf: `${lib}\n` });
    const files = [
      { host: app, guest: "/plugin" },
      { host: join(planted, "conf"), guest: "/etc/ld.so.conf" },
    ];
    const env = { LD_LIBRARY_PATH: `${planted}:${lib}` };
    const root = await unpack((await nginx({ files, settings: { env, workdir: "/" } })).path);
    expect([existsSync(join(root, lib)), existsSync(join(root, planted))]).toEqual([false, false]);
    await expect(nginx({ settings: { env: { LD_PRELOAD: join(lib, "libg.so.1") } } })).rejects.toThrow(
      /needs .*libg\.so\.1.*only common libraries/,
    );
  });
});
