import { once } from "node:events";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { buildFolder, isolateCache, LOGIN, layerOf, startRegistry } from "../test/containers.ts";
import { scratch, unpack } from "../test/fixtures.ts";

vi.setConfig({ testTimeout: 180_000, hookTimeout: 60_000 });
const cache = isolateCache();

const registry = await startRegistry({ isPrivate: true });
afterAll(() => registry.stop());
const base = await registry.push("base", [await layerOf()], { Cmd: ["id"] });
const registries = { [registry.host]: LOGIN };

const build = (lines, request = {}) =>
  buildFolder({ Dockerfile: `FROM ${base}\n${lines}\n` }, { registries, ...request });

function setLimit(name, value) {
  vi.stubEnv(name, value);
  onTestFinished(() => void vi.stubEnv(name, undefined));
}

test("stages, arguments, secrets and a private base all work, and only a change rebuilds", async () => {
  const folder = scratch({
    "deploy/app.Dockerfile": `FROM ${base} AS first
ARG WORD=none
RUN --mount=type=secret,id=token cat /run/secrets/token && echo && [ "$(cat /run/secrets/token)" != "" ] && echo $WORD >/word
FROM ${base} AS wanted
COPY --from=first --chown=12:34 /word /word
COPY note /note
USER 12:34
EXPOSE 81
CMD cat /word
FROM wanted
RUN exit 1`,
    note: "one",
  });
  const settings = { dockerfile: "deploy/app.Dockerfile", target: "wanted", buildArgs: { WORD: "hi" } };
  const request = {
    settings,
    registries,
    secrets: { token: "s3cret-token" },
    output: join(folder, "app.img"),
  };
  const image = await buildFolder(folder, request);
  expect(image).toMatchObject({
    manifest: { args: ["/bin/sh", "-c", "cat /word"], uid: 12, gid: 34 },
    run: { port: 81 },
  });
  const word = join(await unpack(image.path, ["--preserve-owner"]), "word");
  expect([readFileSync(word, "utf8"), statSync(word).uid]).toEqual(["hi\n", 12]);
  expect(image.log).toContain("\n***\n");
  expect(image.log + readFileSync(image.path, "latin1")).not.toContain("s3cret");

  expect(await buildFolder(folder, request)).toMatchObject({ cached: true, sha256: image.sha256 });
  writeFileSync(join(folder, "note"), "two");
  expect(readFileSync(join(await unpack((await buildFolder(folder, request)).path), "note"), "utf8")).toBe(
    "two",
  );
});

test("a reference is pulled, and another owner has no use of that pull", async () => {
  const input = { reference: base };
  expect((await buildFolder({}, { input, registries })).manifest.args).toEqual(["id"]);
  await expect(build("", { owner: "other", registries: {} })).rejects.toThrow(/Line 1 .*give credentials/);
});

test.each([
  ["# why\nRUN true && \\\n  true\nRUN exit 3", /^Line 5 of Dockerfile failed: .*exit status 3/],
  ["COPY absent /", /^Line 2 .*in the context/],
  ["RUN <<EOF\necho\nEOF", /^Line 2 of Dockerfile uses a here-document.*Join the commands/],
  ["\nCOPY --link Dockerfile /", /^Line 3 of Dockerfile uses --link.*Remove/],
])("explains the failure of %j", async (lines, message) => {
  const outcome = await build(lines).catch((error) => error);
  // A newer buildah has this syntax.
  if (!/<<|--link/.test(lines) || outcome instanceof Error) {
    expect(outcome).toMatchObject({ code: "build_failed", message: expect.stringMatching(message) });
  }
});

test("RUN reaches only the loopback port that is opened, and none of this machine's files or variables", async () => {
  const servers = [0, 1].map(() => createServer((socket) => socket.end("reached\n")).listen(0, "127.0.0.1"));
  onTestFinished(() => servers.forEach((server) => void server.close()));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const [open, closed] = servers.map((server) => server.address().port);
  setLimit("UNIKILN_BUILD_ALLOW", `${registry.host},localhost:${open}`);
  setLimit("WORKER_KEY", "private");
  // In the sandbox, 10.0.2.2 is this machine's loopback.
  const places = [`127.0.0.1/${open}`, `127.0.0.1/${closed}`, `10.0.2.2/${open}`, `10.0.2.2/${closed}`];
  const { log } = await build(
    `RUN for at in ${places.join(" ")}; do echo "$at $(bash -c "cat </dev/tcp/$at" 2>/dev/null || echo closed)"; done; \\
     echo "key=$WORKER_KEY"; ls -d ${cache} /work 2>/dev/null; cat /proc/self/uid_map`,
    { untrusted: true },
  );
  const [, ...lines] = log.slice(log.indexOf("STEP 2/2")).split("\n");
  expect(lines.slice(0, 5)).toEqual([
    ...places.map((at, index) => `${at} ${index ? "closed" : "reached"}`),
    "key=",
  ]);
  expect(lines[5]).toMatch(/^ *0 +[1-9]\d* +\d+$/);
});

test.each([
  ["SECONDS", "3", "while :; do sleep 1; done", /ran for over 3 s/],
  ["PROCESSES", "60", "f() { sleep 600 & f & wait; }; f", /reached 60 processes/],
  ["MEMORY", "200M", "{ dd if=/dev/zero bs=1M count=400; sleep 600; } | tail", /over 200 MiB of memory/],
  ["DISK", "100M", "dd if=/dev/zero of=/a bs=1M count=150; sleep 600", /over 100 MiB of disk/],
])("the limit on %s stops a step, and the next build runs", async (name, value, command, message) => {
  setLimit(`UNIKILN_BUILD_${name}`, value);
  await expect(build(`RUN ${command}`)).rejects.toMatchObject({
    code: "build_limit",
    message: expect.stringMatching(message),
  });
  vi.stubEnv(`UNIKILN_BUILD_${name}`, undefined);
  expect((await build(`RUN echo ${name}`)).log).toContain(`\n${name}\n`);
});
