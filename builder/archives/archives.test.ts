import { mkdirSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { zipSync } from "fflate";
import { expect, test } from "vitest";
import { packFolder } from "../../client/files/pack-folder.ts";
import { isFile, pathOf, walk } from "../../client/files/tree.ts";
import { loadInput } from "../inputs/index.ts";
import { orderFor } from "../plan.ts";
import { buildFolder, isolateCache, tarOf } from "../test/containers.ts";
import { hello, scratch, unpack } from "../test/fixtures.ts";
import { Workspace } from "../workspace.ts";

isolateCache();

const DOCKERFILE = 'FROM scratch\nCOPY . /\nCMD ["/app"]\n';
const saved = (bytes) => join(scratch({ input: bytes }), "input");
const tar = async (files) =>
  saved(await tarOf(Object.entries(files).map(([name, body]) => ({ name, body }))));
const zip = (files) =>
  saved(zipSync(Object.fromEntries(Object.entries(files).map(([name, body]) => [name, Buffer.from(body)]))));

/** What an engine would be given. */
async function recipeOf(path, settings = {}) {
  const source = await loadInput({ path }, new Workspace({ scratch: scratch() }));
  const { dockerfile, context } = orderFor(source, undefined, { settings }).recipe;
  return {
    dockerfile,
    files: [...walk(context)].filter(([, node]) => isFile(node)).map(([names]) => pathOf(names)),
  };
}

test.each([
  [
    "CRLF and a byte-order mark",
    () => scratch({ Dockerfile: `\ufeff${DOCKERFILE.replaceAll("\n", "\r\n")}`, app: "" }),
  ],
  [
    "UTF-16",
    () => join(scratch({ "x.txt": Buffer.from(`\ufeff${DOCKERFILE}`, "utf16le"), app: "" }), "x.txt"),
  ],
  ["dockerfile", () => scratch({ dockerfile: DOCKERFILE, app: "" })],
  ["Containerfile", () => tar({ "./Containerfile": DOCKERFILE, "./app": "" })],
  ["a subfolder", () => scratch({ "deploy/Dockerfile": DOCKERFILE, app: "" })],
  [
    "tar.gz",
    async () =>
      saved(gzipSync(readFileSync(await tar({ "p/Dockerfile": DOCKERFILE, "p/app": "", "p/._app": "" })))),
  ],
  [
    "a zip from macOS",
    () => zip({ "p/Dockerfile": DOCKERFILE, "p/app": "", "p/.DS_Store": "", "__MACOSX/p/._app": "" }),
  ],
  ["a zip from Windows", () => zip({ "p\\Dockerfile.txt": DOCKERFILE, "p\\app": "" })],
])("a context saved with %s is the same as a clean one", async (_, make) => {
  const { dockerfile, files } = await recipeOf(await make());
  expect([dockerfile, files.filter((path) => !/file|txt/.test(path))]).toEqual([DOCKERFILE, ["/app"]]);
});

test("of several Dockerfiles, the setting chooses", async () => {
  const path = zip({ "p/a/Dockerfile": "FROM a", "p/b/Dockerfile": "FROM b" });
  await expect(recipeOf(path)).rejects.toThrow(/several Dockerfiles.*a\/Dockerfile, b\/Dockerfile/);
  for (const dockerfile of ["b/Dockerfile", "p/b/Dockerfile"])
    expect((await recipeOf(path, { dockerfile })).dockerfile).toBe("FROM b");
  await expect(recipeOf(path, { dockerfile: "../../etc/passwd" })).rejects.toThrow(/has no file/);
  await expect(recipeOf(scratch())).rejects.toThrow(/holds no Dockerfile/);
});

test(".dockerignore applies to a folder, an archive and a packed folder", async () => {
  const ignore = "\ufeff**/*.log\r\nbig\r\n!big/keep\r\n# c\r\nDockerfile\r\n.dockerignore\r\n/mods/\r\n";
  const names = ["a.log", "src/b.log", "src/A.LOG", "big/x", "big/keep", "mods/m", "src/mods/m"];
  const files = {
    Dockerfile: DOCKERFILE,
    ".dockerignore": ignore,
    ...Object.fromEntries(names.map((name) => [name, ""])),
  };
  const packed = join(scratch(), "packed");
  await packFolder(scratch(files), packed);
  expect(readFileSync(packed, "latin1")).not.toContain("big/x");
  for (const path of [scratch(files), zip(files), packed]) {
    expect((await recipeOf(path)).files).toEqual(["/big/keep", "/src/A.LOG", "/src/mods/m"]);
  }
});

test("an archive may hold one program, or a unikiln.yaml whose paths stay inside it", async () => {
  const program = readFileSync(hello);
  expect((await buildFolder(zip({ hello: program }))).sha256).toBe((await buildFolder(hello)).sha256);
  const config = 'program: bin/a\nfiles: [site:/srv]\nport: "81"\nmemory: 512MiB';
  const image = await buildFolder(
    zip({ "unikiln.yaml": config, "bin/a": program, "site/run": "#!/app/a", "site/x": "x" }),
  );
  expect(image.run).toEqual({ port: 81, memoryMib: 512 });
  const root = await unpack(image.path);
  expect(["run", "x"].map((name) => statSync(join(root, "srv", name)).mode & 0o777)).toEqual([0o755, 0o644]);
  for (const line of [`files: [${hello}]`, `files: [../../../../..${hello}:/x]`, `program: ${hello}`]) {
    await expect(buildFolder(zip({ "unikiln.yaml": line, Dockerfile: "" }))).rejects.toThrow(
      /which is not in .*inside the archive/,
    );
  }
});

const FILE = { name: "Dockerfile", body: DOCKERFILE };
test.each([
  [[{ name: "../x" }], /"\.\.\/x", which leaves the archive/],
  [[{ name: "/etc/x" }], /"\/etc\/x", which leaves the archive/],
  [[{ name: "l", type: "symlink", linkname: "/etc" }], /link "l" to "\/etc", which leaves/],
  [[{ name: "d/l", type: "symlink", linkname: "../../x" }], /link "d\/l" .* leaves/],
  [[{ name: "l", type: "symlink", linkname: "/tmp" }, { name: "l/x" }], /goes through a link/],
  [[{ name: "h", type: "link", linkname: "/etc/passwd" }], /hard link "h", whose file is not in the archive/],
  [[{ name: "n".repeat(256) }], /too long/],
])("refuses %j", async (entries, message) => {
  await expect(buildFolder(saved(await tarOf([FILE, ...entries])))).rejects.toThrow(message);
});

test("refuses a zip whose path leaves it, and archives that are cut short", async () => {
  await expect(buildFolder(zip({ "a/../../x": "" }))).rejects.toThrow(/leaves the archive/);
  const whole = await tarOf([FILE, { name: "app", body: readFileSync(hello) }]);
  for (const bytes of [whole, gzipSync(whole), readFileSync(zip({ a: "a" }))]) {
    await expect(buildFolder(saved(bytes.subarray(0, bytes.length >> 1)))).rejects.toMatchObject({
      code: "unsupported_input",
    });
  }
});

test("refuses a bomb by what it declares, and one that lies, and leaves nothing behind", async () => {
  const folder = join(scratch(), "scratch");
  mkdirSync(folder);
  const tooLarge = { code: "too_large", message: expect.stringContaining("limit of 4 GiB") };
  const header = await tarOf([{ name: "zeros", pax: { size: `${2 ** 33}` } }]);
  await expect(buildFolder(saved(gzipSync(header)), { scratch: folder })).rejects.toMatchObject(tooLarge);

  const declaring = (size) => {
    const bytes = readFileSync(zip({ a: Buffer.alloc(1e6), b: Buffer.alloc(1e6) }));
    for (let at = bytes.indexOf("PK\x01\x02"); at >= 0; at = bytes.indexOf("PK\x01\x02", at + 1))
      bytes.writeUInt32LE(size, at + 24);
    return saved(bytes);
  };
  await expect(buildFolder(declaring(3e9), { scratch: folder })).rejects.toMatchObject(tooLarge);
  await expect(buildFolder(declaring(10), { scratch: folder })).rejects.toThrow(/too many bytes/);
  expect(readdirSync(folder)).toEqual([]);
});
