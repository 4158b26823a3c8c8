// The cache serves a step only if nothing that went into it has changed, and survives damage and interruption.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { cliPath } from "../../host/paths.ts";
import { forgetOwner } from "../cache.ts";
import { buildFolder, isolateCache, layerOf, startRegistry, tarOf, textIn } from "../test/containers.ts";
import { scratch } from "../test/fixtures.ts";
import { serveFiles, serveRepository } from "../test/sources.ts";

const cache = isolateCache();

const downloads = {};
const [registry, web, repository] = await Promise.all([
  startRegistry(),
  serveFiles(downloads),
  serveRepository(),
]);
afterAll(() => Promise.all([registry, web, repository].map((server) => server.stop())));
beforeAll(() => void vi.stubEnv("UNIKILN_BUILD_ALLOW", `${web.host},${repository.host}`));

const layer = await layerOf();
const base = await registry.push("base", [layer], { Cmd: ["id"] });
const RANDOM = "cat /proc/sys/kernel/random/uuid";

test("each way in is seen to change, and the steps before it are kept", async () => {
  const ways = ["copy", "bind", "stage", "secret", "variable", "argument", "url", "git", "image"];
  // Each way has a stage of its own, so that no earlier change can hide one that is missed.
  const Dockerfile = `FROM ${base} AS kept
RUN ${RANDOM} >/kept
FROM kept AS copy
COPY f /out
FROM kept AS bind
RUN --mount=source=f,target=/f cat /f >/out
FROM kept AS stage
RUN --mount=from=copy,target=/c cat /c/out >/out
FROM kept AS secret
RUN --mount=type=secret,id=word cat /run/secrets/word >/out
FROM kept AS variable
RUN --mount=type=secret,id=word,env=WORD printf $WORD >/out
FROM kept AS argument
ARG WORD
RUN printf $WORD >/out
FROM kept AS url
ADD http://${web.host}/f /out
FROM kept AS git
ADD ${repository.url} /c
RUN cat /c/f >/out
FROM ${registry.host}/moving:1 AS image
FROM kept
${ways.map((way) => `COPY --from=${way} /out /ways/${way}`).join("\n")}
RUN cd /ways; for way in *; do echo $way=$(cat $way); done >/out`;
  const folder = scratch({ Dockerfile });
  const changeOutside = async (word) => {
    downloads["/f"] = word;
    repository.commit(word);
    await registry.push("moving", [await tarOf([{ name: "out", body: word }])]);
  };
  const build = async (word) => {
    // The file keeps its size and time, as it does in a zip that is made twice in one second.
    writeFileSync(join(folder, "f"), word);
    utimesSync(join(folder, "f"), 1e9, 1e9);
    const image = await buildFolder(folder, { secrets: { word }, settings: { buildArgs: { WORD: word } } });
    const lines = (await textIn(image, "out")).trim().split("\n");
    return { kept: await textIn(image, "kept"), ...Object.fromEntries(lines.map((line) => line.split("="))) };
  };
  const all = (word) => Object.fromEntries(ways.map((way) => [way, word]));

  await changeOutside("one");
  const { kept, ...first } = await build("one");
  expect(first).toEqual(all("one"));
  await changeOutside("two");
  expect(await build("one")).toEqual({ kept, ...all("one"), url: "two", git: "two", image: "two" });
  expect(await build("two")).toEqual({ kept, ...all("two") });
});

test("a secret that was absent counts as changed, and --no-cache runs every step", async () => {
  const folder = scratch({
    Dockerfile: `FROM ${base}\nRUN --mount=type=secret,id=late,env=LATE echo $LATE $(${RANDOM}) >/out`,
  });
  const out = async (request) => textIn(await buildFolder(folder, request), "out");
  const without = await out({});
  expect(await out({ secrets: { late: "given" } })).toMatch(/^given /);
  expect(await out({ secrets: { unused: "value" } })).toBe(without);
  expect(await out({ settings: { cache: false } })).not.toBe(without);
});

const find = (folder, ...rest) => execFileSync("find", [folder, "-type", "f", ...rest]);

test.for([
  ["its large files are deleted", (own) => find(own, "-size", "+100k", "-delete")],
  ["a step's file is deleted", (own) => find(own, "-name", "made", "-delete")],
  ["a base's file is cut short", (own) => find(own, "-name", "bash", "-exec", "truncate", "-s1", "{}", "+")],
  ["a cache mount's file is deleted", (own) => find(own, "-name", "fetched", "-delete")],
  [
    "its databases are cut short, and it has no seal",
    (own) =>
      find(
        own,
        "(",
        "-name",
        "*.db",
        "-o",
        "-name",
        "*.seal",
        ")",
        "-exec",
        "truncate",
        "-s<16k",
        "{}",
        "+",
        "-name",
        "*.seal",
        "-delete",
      ),
  ],
])("the cache heals after %s", async ([owner, damage], { skip }) => {
  skip(process.getuid() !== 0, "needs root, to reach the store's files from outside its sandbox");
  const lines = `FROM ${base}
RUN echo made >/made
COPY f /f
RUN --mount=type=cache,target=/c [ -e /c/index ] || { echo fetched >/c/fetched; : >/c/index; }; cat /made /c/fetched /f >/out; bash -c :`;
  const request = { owner: btoa(owner).replace(/\W/g, "") };
  await buildFolder({ Dockerfile: lines, f: "one" }, request);
  damage(join(cache, request.owner));
  const image = await buildFolder({ Dockerfile: lines, f: "two" }, request);
  expect(await textIn(image, "out")).toBe("made\nfetched\ntwo");
  expect(image.log).toContain("The build cache may be damaged");
});

test("a cached image that has been changed is not served", async () => {
  const folder = scratch({ Dockerfile: `FROM ${base}` });
  const { sha256, bytes } = await buildFolder(folder, { owner: "images" });
  const [name] = readdirSync(join(cache, "images/images")).toSorted();
  writeFileSync(join(cache, "images/images", name), Buffer.alloc(bytes));
  expect(await buildFolder(folder, { owner: "images" })).toMatchObject({ cached: false, sha256 });
});

test("a build that is killed as it writes leaves its finished steps for the next two, which run at once", async () => {
  const start = `FROM ${base}\nRUN ${RANDOM} >/kept; echo kept $(cat /kept)\n`;
  const cwd = scratch({
    Dockerfile: `${start}RUN echo wr""iting; while :; do echo >/tmp/$$.$((n+=1)); done`,
  });
  const killed = spawn(cliPath, ["build", ".", "-o", "image"], {
    cwd,
    env: { ...process.env, TMPDIR: scratch() },
  });
  onTestFinished(() => void killed.kill("SIGKILL"));
  let log = "";
  killed.stderr.on("data", (text) => {
    log += text;
    if (log.includes("writing")) killed.kill("SIGKILL");
  });
  await once(killed, "exit");

  const images = await Promise.all(
    [1, 2].map((n) => buildFolder({ Dockerfile: `${start}RUN echo ${n} >/out` })),
  );
  expect(await Promise.all(images.map((image) => textIn(image, "out")))).toEqual(["1\n", "2\n"]);
  expect(log).toContain(`kept ${await textIn(images[0], "kept")}`);
});

test("an owner can be forgotten, with whatever else is in its engine's folder", async () => {
  mkdirSync(join(cache, "gone/engine/store"), { recursive: true });
  await buildFolder(
    { Dockerfile: `FROM ${base}\nRUN mkdir -m 700 /own && : >/own/f && chown 12 /own` },
    { owner: "gone" },
  );
  await forgetOwner("gone");
  expect(existsSync(join(cache, "gone"))).toBe(false);
});
