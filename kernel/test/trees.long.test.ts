// A large tree reads back the same. builder/erofs has the awkward shapes.

import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { packageRoot } from "../../host/paths.ts";
import { isRoot } from "../../host/sandbox.ts";
import { compileC, imageOf, newPath } from "./compile.ts";
import { run } from "./run.ts";

test("the unikernel reads 50,000 small files", async () => {
  const host = newPath("tree");
  mkdirSync(host);
  for (let index = 0; index < 50_000; index++) writeFileSync(join(host, `file-${index}`), String(index));
  const lister = await compileC("lister", [join(packageRoot, "builder", "test", "list-tree.c")], "glibc");
  const image = await imageOf(lister, { files: [{ host, guest: "/tree" }], settings: { args: ["/tree"] } });
  const expected = execFileSync(lister, [host], { encoding: "utf8", maxBuffer: 1 << 26 })
    .split("\n")
    .sort();
  expect(expected.length).toBeGreaterThan(50_000);
  expect((await run({ image, memoryMib: 512 })).stdout.split("\n").sort()).toEqual(expected);
}, 900_000);

test("a device node in the image keeps its number, and works", async ({ skip }) => {
  skip(!isRoot, "needs root");
  const host = newPath("tree");
  mkdirSync(host);
  execFileSync("mknod", [join(host, "zero"), "c", "1", "5"]);
  const files = [
    { host, guest: "/tree" },
    ...["/usr/bin/stat", "/usr/bin/od"].map((path) => ({ host: path, guest: path })),
  ];
  const args = ["-c", "/usr/bin/stat -c '%F %t:%T' /tree/zero; /usr/bin/od -An -N2 -tx1 /tree/zero"];
  const { stdout } = await run({ image: await imageOf("/bin/sh", { files, settings: { args } }) });
  expect(stdout).toBe("character special file 1:5\n 00 00\n");
});
