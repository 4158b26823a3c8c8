import { execFileSync } from "node:child_process";
import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { buildFolder, isolateCache } from "../../builder/test/containers.ts";
import { hello, scratch } from "../../builder/test/fixtures.ts";
import { packFolder } from "./pack-folder.ts";

isolateCache();

const PATHS = [
  ".env",
  ".env.example",
  ".git/HEAD",
  ".git/config",
  "app",
  "notes",
  "src/.env.local",
  "src/a b.c",
];
const FILES = Object.fromEntries(PATHS.map((path) => [path, path]));

async function pack(folder: string, dockerfile?: string) {
  const archive = join(scratch(), "archive");
  const withheld = await packFolder(folder, archive, dockerfile);
  const listing = execFileSync("tar", ["-tvf", archive], { encoding: "utf8" });
  const sent = [...listing.matchAll(/^[-l].*? \d\d:\d\d (.*?)( -> .*)?$/gm)].map(([, path]) => path);
  return { archive, sent: sent.sort(), withheld };
}

const PUBLIC = [".env.example", "app", "notes", "src/a b.c"];
const PRIVATE = [".env", ".git", "src/.env.local"];

test.each([
  ["COPY app /", ["app"], []],
  ["COPY . /", PUBLIC, PRIVATE],
  ["COPY * /", PUBLIC, PRIVATE],
  ["COPY $WHAT /", PUBLIC, PRIVATE],
  ["RUN --mount=target=/src make", PUBLIC, PRIVATE],
  ["copy --chown=1 /src/ \\\n# notes\n  ./a?p /to/", ["app", "src/a b.c"], ["src/.env.local"]],
  ['ADD ["src/a b.c", "/notes"]', ["src/a b.c"], []],
  ["COPY --parents **/*.c /", PUBLIC, PRIVATE],
  ["COPY --from=build notes /\nRUN --mount=type=cache,target=/c --mount=from=build,target=/b true", [], []],
  ["COPY .env app /", [".env", "app"], []],
  ["COPY .env* /", [".env", ".env.example"], []],
  ["RUN --mount=type=bind,source=.git,target=.git git describe", [".git/HEAD", ".git/config"], []],
  ["COPY .git/HEAD /", [".git/HEAD"], []],
])("a Dockerfile with `%s` gets what that reads", async (lines, sent, withheld) => {
  const folder = scratch({ ...FILES, Dockerfile: `FROM scratch\n${lines}\n` });
  expect(await pack(folder)).toMatchObject({ sent: [...sent, "Dockerfile"].sort(), withheld });
});

test("an ignore file leaves out more, and can ask for a private file", async () => {
  const Dockerfile = Buffer.from("\ufeffFROM scratch\r\nCOPY . /\r\n", "utf16le");
  const folder = scratch({
    ...FILES,
    Dockerfile,
    ".dockerignore": ".git\r\nsrc\r\nnotes\r\n.env*\r\n!.env\r\n",
  });
  expect(await pack(folder)).toMatchObject({
    sent: [".dockerignore", ".env", "Dockerfile", "app"],
    withheld: [],
  });
});

test("a link that COPY reads through brings its target, and a context that is one folder stays the context", async () => {
  const folder = scratch({
    ...FILES,
    "deploy/Dockerfile": "FROM scratch\nCOPY deploy/current /\n",
    "deploy/v2": "",
  });
  symlinkSync("v2", join(folder, "deploy/current"));
  expect((await pack(folder)).sent).toEqual([
    ".dockerignore",
    "deploy/Dockerfile",
    "deploy/current",
    "deploy/v2",
  ]);
});

test("a unikiln.yaml with a program gets what it names, and gives the same files as its folder", async () => {
  const config =
    "program: ./bin/current\nfiles: [site:/srv, .env:/etc/env]\ncompanions: {redis: {seed: db/seed}}\n";
  const named = {
    "unikiln.yaml": config,
    "bin/v1": readFileSync(hello),
    "site/index": "",
    "db/seed": "PING",
  };
  const folder = scratch({ ...FILES, ...named, "bin/v0": "", Dockerfile: "FROM scratch\nCOPY . /" });
  symlinkSync("v1", join(folder, "bin/current"));
  const { archive, sent, withheld } = await pack(folder);
  expect([sent, withheld]).toEqual([[".env", "bin/current", ...Object.keys(named)].sort(), []]);
  expect((await buildFolder(archive)).contents).toEqual((await buildFolder(folder)).contents);

  const whole = scratch({ ...FILES, "unikiln.yaml": "program: app\nfiles: ['.:/app']" });
  expect(await pack(whole)).toMatchObject({ sent: [...PUBLIC, "unikiln.yaml"], withheld: PRIVATE });
});
