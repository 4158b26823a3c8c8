import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import {
  chmodSync,
  linkSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { newFile, newFolder, place } from "../../client/files/tree.ts";
import { runImage } from "../../runner/index.ts";
import { buildImage } from "../index.ts";
import { compile, hello, openImage, scratch } from "../test/fixtures.ts";
import { layOut } from "./layout.ts";
import { erofsPieces } from "./write.ts";

/** Each shape that the format stores in a different way, and the sizes at which one way turns into another. */
function awkwardTree() {
  const sizes = [0, 1, 4095, 4096, 4097, 1 << 20, (3 << 20) + 5];
  const tree = scratch({
    ...Object.fromEntries(sizes.map((size) => [`sizes/${size}`, randomBytes(size)])),
    // "!" and "-" sort before ".", and the last two sort differently as UTF-8 and as UTF-16.
    ...Object.fromEntries(
      ["!", "-", "a", "ab", "a b", "B", "é", "\uff21", "\u{1f600}", "n".repeat(255)].map((name) => [
        `names/${name}`,
        name,
      ]),
    ),
    ...Object.fromEntries(Array.from({ length: 700 }, (_, index) => [`many/file-${index}`, `${index}`])),
    "a/b/c/d/e/deep": "deep",
  });
  writeFileSync(Buffer.from(`${tree}/names/latin-\xe9`, "latin1"), "not UTF-8");
  // With "." and "..", 15 names of 252 bytes take 3987: the last name brings a folder to each side of a limit.
  for (const bytes of [4032, 4033, 4096, 4097]) {
    mkdirSync(join(tree, `folder-${bytes}`));
    const names = [...[..."abcdefghijklmno"].map((letter) => letter.repeat(252)), "z".repeat(bytes - 3999)];
    for (const name of names) writeFileSync(join(tree, `folder-${bytes}`, name), "");
  }
  mkdirSync(join(tree, "empty"), 0o711);
  symlinkSync("a/b", join(tree, "to-folder"));
  symlinkSync("/etc/shadow", join(tree, "to-outside"));
  for (const length of [4032, 4033, 4095]) symlinkSync("x".repeat(length), join(tree, `long-${length}`));
  linkSync(join(tree, "sizes/4097"), join(tree, "a/hard-link"));
  execFileSync("mkfifo", [join(tree, "fifo")]);
  chmodSync(join(tree, "sizes/1"), 0o4750);
  utimesSync(join(tree, "sizes/0"), 1, 1234567890.125);
  return tree;
}

test.each(["linux", "unikernel"])("%s reads back every name, mode, time, link and byte", async (target) => {
  const tree = awkwardTree();
  const lister = compile(readFileSync(new URL("../test/list-tree.c", import.meta.url)), ["-O2", "-static"]);
  const image = join(scratch(), "image");
  await buildImage({
    input: { path: lister },
    output: image,
    files: [{ host: tree, guest: "/tree" }],
    settings: { args: ["/tree"] },
  });

  const stdout = new PassThrough();
  const listing = text(stdout);
  const { status } = await runImage({ image, target, stdout, timeoutSeconds: 100 });
  stdout.end();
  const expected = execFileSync(lister, [tree], { encoding: "utf8" }).split("\n").sort();
  expect(expected.length).toBeGreaterThan(800);
  expect((await listing).split("\n").sort()).toEqual(expected);
  expect(status).toBe(0);
});

test("fsck.erofs accepts the awkward tree, whose files each start on a block", async () => {
  const tree = awkwardTree();
  const image = join(scratch(), "image");
  await buildImage({ input: { path: hello }, output: image, files: [{ host: tree, guest: "/tree" }] });
  const { erofs } = await openImage(image);
  execFileSync("fsck.erofs", ["--extract", join(scratch({ erofs }), "erofs")]);
  for (const size of [4095, 4096, 4097, 1 << 20]) {
    const content = readFileSync(join(tree, `sizes/${size}`));
    expect(erofs.indexOf(content) % 4096).toBe(0);
    expect(erofs.lastIndexOf(content)).toBe(erofs.indexOf(content));
  }
});

test("a folder of 50,000 files is read back", async () => {
  const root = newFolder();
  for (let index = 0; index < 50_000; index++) {
    place(root, `/many/${index}`, newFile(Buffer.from(index % 1000 === 999 ? `file ${index}` : "")));
  }
  const folder = scratch({ erofs: Buffer.concat([...erofsPieces(layOut(root))]) });
  execFileSync("fsck.erofs", [`--extract=${folder}/root`, `${folder}/erofs`]);
  expect(readdirSync(`${folder}/root/many`)).toHaveLength(50_000);
  expect(readFileSync(`${folder}/root/many/49999`, "utf8")).toBe("file 49999");
});

test("a file that changes size while it is read fails the build", () => {
  const path = Buffer.from(join(scratch({ log: "12345" }), "log"));
  for (const bytes of [4, 6]) {
    const root = newFolder();
    place(root, "/log", newFile({ path, bytes }));
    expect(() => [...erofsPieces(layOut(root))]).toThrow(/log changed size during the build/);
  }
});
