import { execFileSync } from "node:child_process";
import {
  existsSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratch } from "../builder/test/fixtures.ts";
import { runChild, startChild } from "../host/child.ts";
import { cliPath } from "../host/paths.ts";
import { requireTool } from "../host/tools.ts";
import { folder, imageOf, program } from "../runner/test/fixtures.ts";

const env = { ...process.env, UNIKILN_HOME: join(folder, "home") };
const options = { env, cwd: folder, timeoutMs: 100_000 };

function unikiln(...args) {
  return runChild([cliPath, ...args], options);
}

async function succeeds(...args) {
  const { exitCode, stdout, stderr } = await unikiln(...args);
  expect({ exitCode, stderr }).toMatchObject({ exitCode: 0 });
  return stdout;
}

async function fails(message, ...args) {
  expect(await unikiln(...args)).toMatchObject({
    exitCode: expect.toSatisfy(Boolean),
    stderr: expect.stringContaining(message),
  });
}

function expectClean(path) {
  expect(
    execFileSync(requireTool("e2fsck"), ["-fn", path], { cwd: folder, stdio: "pipe" }).toString(),
  ).not.toMatch(/\? no|Warning/);
}

function notes(...more) {
  const files = [{ host: scratch({ "notes.txt": "from the image\n" }), guest: "/my data" }];
  return imageOf({ path: program("notes") }, { args: ["/my data/notes.txt", ...more] }, files);
}

test("a name is created on first use with the image's files, and both targets keep what they write", async () => {
  const image = await notes();
  expect(await succeeds("run", image, "-v", "first:/my data")).toBe("from the image\n");
  expect(await succeeds("run", image, "-v", "first:/my data/", "--target", "linux")).toBe(
    "from the image\nby 0\n",
  );
  const [{ path, ...listed }] = JSON.parse(await succeeds("volume", "ls", "--json"));
  expect(listed).toMatchObject({ name: "first", label: "first", inUse: false });
  expectClean(path);

  const before = statSync(path).mtimeMs;
  const { stdout, stderr } = await unikiln("run", image, "-v", "first:/my data:ro");
  expect([stdout, stderr]).toEqual([
    "from the image\nby 0\nby 0\n",
    expect.stringContaining("Read-only file system"),
  ]);
  expect(statSync(path).mtimeMs).toBe(before);
  await succeeds("volume", "rm", "first");
  expect(existsSync(path)).toBe(false);
});

test("while a guest writes a volume nothing else may have it, and a stop leaves it clean", async () => {
  await succeeds("volume", "create", "./busy.ext4", "--size", "16M");
  const [image, mount] = [await notes("wait"), ["-v", "./busy.ext4:/my data"]];
  const first = startChild([cliPath, "run", image, ...mount], options);
  await new Promise((resolve) => first.stderr.once("data", resolve));
  await Promise.all([
    fails("is in use", "run", image, ...mount, "--target", "linux"),
    fails("is in use", "volume", "cp", "./busy.ext4:/", "out"),
    fails("is in use", "volume", "rm", "./busy.ext4"),
  ]);
  await first.stop("SIGINT", 60_000);
  expectClean("busy.ext4");
  await succeeds("volume", "cp", "./busy.ext4:/notes.txt", "kept.txt");
  expect(readFileSync(join(folder, "kept.txt"), "utf8")).toBe("from the image\nby 0\n");
});

test("a tree goes in, survives a failed copy and a resize, and comes out the same", async () => {
  const tree = scratch({ plain: "text", 'sub/two\nlines "é"': "odd", "sub/empty": "" });
  writeFileSync(join(tree, "sparse"), Buffer.concat([Buffer.alloc(200_000), Buffer.from("end")]), {
    mode: 0o4750,
  });
  symlinkSync("/etc", join(tree, "link"));
  await succeeds("volume", "create", "tree", "--size", "8");
  await succeeds("volume", "cp", `${tree}/.`, "tree:/");
  writeFileSync(join(folder, "plain"), Buffer.alloc(6 << 20, 1));
  await fails("The volume tree is full", "volume", "cp", "plain", "tree:/");
  await succeeds("volume", "resize", "tree", "--size", "32M");
  await succeeds("volume", "cp", "plain", "tree:large");
  await fails("is unchanged", "volume", "resize", "tree", "--size", "8M");
  expectClean("home/volumes/tree.ext4");

  const out = join(folder, "tree-out");
  await succeeds("volume", "cp", "tree:/", out);
  execFileSync("diff", ["-r", "--no-dereference", "--exclude=large", tree, out]);
  expect([statSync(join(out, "large")).size, lstatSync(join(out, "sparse")).mode & 0o7777]).toEqual([
    6 << 20,
    0o750,
  ]);
});

test("a resize keeps the attributes of a file whose truncation was cut short", async () => {
  const [volume, note] = [join(folder, "cut.ext4"), "n".repeat(300)];
  const debugfs = (input: string): string =>
    execFileSync(requireTool("debugfs"), ["-w", volume], { input, encoding: "utf8", stdio: "pipe" });
  await succeeds("volume", "create", volume, "--size", "8");
  const [, inode] = /Allocated inode: (\d+)/.exec(debugfs(`write ${import.meta.filename} file`)) ?? [];
  debugfs(`ea_set file user.note ${note}\nset_inode_field file size 1\nset_super_value last_orphan ${inode}`);
  await succeeds("volume", "resize", volume, "--size", "16");
  expect(debugfs("ea_get file user.note")).toContain(note);
  expectClean("cut.ext4");
});

test("what is no volume, or has a feature that we lack, is refused by name and left as it is", async () => {
  const image = await notes();
  mkdirSync(join(folder, "a-folder"));
  writeFileSync(join(folder, "letter.txt"), "Dear reader");
  execFileSync(requireTool("mke2fs"), ["-q", "-t", "ext4", "-O", "inline_data", "inline.ext4", "8M"], {
    cwd: folder,
  });
  const before = readFileSync(join(folder, "inline.ext4"));
  await Promise.all([
    fails("The volume ./inline.ext4 uses inline_data", "run", image, "-v", "./inline.ext4:/data"),
    fails("holds no ext4 filesystem", "run", image, "-v", "./letter.txt:/data", "--target", "linux"),
    fails("is not a file", "run", image, "-v", "./a-folder:/data"),
    fails("Two volumes are to be at /data", "run", image, "-v", "a:/data", "-v", "b:/data/"),
    fails("must not be /", "run", image, "-v", "a:/data/.."),
    fails("exists already", "volume", "create", "./letter.txt"),
    fails("is not a volume", "volume", "rm", "./letter.txt"),
  ]);
  expect(readFileSync(join(folder, "inline.ext4")).equals(before)).toBe(true);
  expect(readFileSync(join(folder, "letter.txt"), "utf8")).toBe("Dear reader");
});

test("a Dockerfile's VOLUME is kept by default, for its user, and run says where", async () => {
  const Dockerfile =
    'FROM scratch\nCOPY --chmod=755 notes /\nUSER 1000\nVOLUME /data\nCMD ["/notes", "/data/notes.txt"]';
  const image = await imageOf({ path: scratch({ Dockerfile, notes: readFileSync(program("notes")) }) });
  expect((await unikiln("run", image)).stderr).toMatch(
    /\/data is kept in the volume [\w-]+, at \/.*\.ext4\./,
  );
  expect(await succeeds("run", image)).toBe("by 1000\n");
  expect((await unikiln("run", image, "--no-default-volumes")).stdout).toBe("");
});
