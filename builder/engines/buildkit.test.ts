import { once } from "node:events";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { createServer as createHttpServer } from "node:http";
import { createServer } from "node:net";
import { join } from "node:path";
import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import {
  buildFolder,
  isolateCache,
  LOGIN,
  layerOf,
  setVariable,
  startRegistry,
  textIn,
} from "../test/containers.ts";
import { scratch, unpack } from "../test/fixtures.ts";

vi.setConfig({ testTimeout: 180_000, hookTimeout: 60_000 });
const cache = isolateCache();

const registry = await startRegistry({ isPrivate: true });
afterAll(() => registry.stop());
const base = await registry.push("base", [await layerOf()], { Cmd: ["id"] });
const registries = { [registry.host]: LOGIN };

const build = (lines, request = {}) =>
  buildFolder({ Dockerfile: `FROM ${base}\n${lines}\n` }, { registries, ...request });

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
  expect(image.log).toMatch(/^#\d+ \*\*\*$/m);
  expect(image.log + readFileSync(image.path, "latin1")).not.toContain("s3cret");

  expect(await buildFolder(folder, request)).toMatchObject({ cached: true, sha256: image.sha256 });
  writeFileSync(join(folder, "note"), "two");
  expect(await textIn(await buildFolder(folder, request), "note")).toBe("two");
});

test("a reference is pulled, and another owner has no use of that pull", async () => {
  const input = { reference: base };
  expect((await buildFolder({}, { input, registries })).manifest.args).toEqual(["id"]);
  await expect(build("", { owner: "other", registries: {} })).rejects.toThrow(/Line 1 .*give credentials/);
});

test("a Docker Hub name comes from the mirror", async () => {
  await registry.push("library/mirrored:2", [await layerOf()], { Cmd: ["ls"] });
  setVariable("UNIKILN_BUILD_MIRROR", `http://${registry.host}/`);
  const image = await buildFolder({ Dockerfile: "FROM mirrored:2" }, { registries, untrusted: true });
  expect(image.manifest.args).toEqual(["ls"]);
});

test.each([
  [
    "# why\nRUN true && \\\n  true\nRUN echo oops; exit 3",
    /^Line 5 .*: its command ended with exit status 3, after printing "oops"\. Correct/,
  ],
  ["COPY absent /", /^Line 2 .*: there is no file "\/absent" .*in the context/],
  ["\nCOPPY a /", /^Line 3 .*: unknown instruction: COPPY \(did you mean COPY\?\)\. Correct/],
  ["RUN --mount=type=bnd,target=/a id", /^Line 2 .*"bnd".*Correct/],
  ["RUN <<END\nid", /^Line 2 .*unterminated heredoc\. Correct/],
  ['RUN ["nosuch"]', /^Line 2 .*: the stage has no program nosuch\. Install/],
  ["USER nosuch\nRUN id", /^Line 3 .*: the stage has no user named nosuch\. Add/],
  ["RUN --mount=type=secret,id=key,required id", /^Line 2 .*: it needs the secret key\. Give/],
  ["RUN --mount=type=ssh,required id", /^Line 2 .*: it needs an SSH agent.*as a secret/],
  ["RUN --security=insecure id", /^Line 2 .*sandbox never gives\. Remove/],
  ["RUN --device=vendor.example/device,required id", /^Line 2 .*sandbox never gives\. Remove/],
  [`FROM ${registry.host}/base:absent`, /^Line 2 .*: the registry has no image \S+absent\. Check/],
  [`ADD http://${registry.host}/absent /`, /^Line 2 .*status 404\. Check the address/],
  [
    `ADD --checksum=sha256:${"0".repeat(64)} http://${registry.host}/ /a`,
    /^Line 2 .*mismatch.*Correct --checksum/,
  ],
  ["FROM 127.0.0.1:1/base", /^Line 2 .*: the registry of \S+ cannot be reached \(connection refused\)/],
  ["STOPSIGNAL SIGNOPE", /^Line 2 .*SIGNOPE/],
])("explains the failure of %j", async (lines, message) => {
  const error = await build(lines).catch((failure) => failure);
  expect(error).toMatchObject({ code: "build_failed", message: expect.stringMatching(message) });
  expect(error.message).not.toMatch(/[{}]|failed to (solve|load|compute)|rpc error/);
});

test("a build check that is made an error fails the build", async () => {
  const Dockerfile = `# check=error=true\nFROM ${base} AS Odd`;
  await expect(buildFolder({ Dockerfile }, { registries })).rejects.toThrow(/StageNameCasing/);
});

test("RUN uses the machine's proxy, and never sees its login", async () => {
  const logins = [];
  const proxy = createHttpServer((request, response) => {
    logins.push(`${request.url} ${atob(request.headers["proxy-authorization"].slice(6))}`);
    response.end("proxied\n");
  }).on("connect", (request, socket) => {
    logins.push(`${request.url} ${atob(request.headers["proxy-authorization"].slice(6))}`);
    socket.end("HTTP/1.1 200 OK\r\n\r\ntunnelled\n");
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void proxy.close());
  const address = `127.0.0.1:${proxy.address().port}`;
  setVariable("UNIKILN_BUILD_ALLOW", `${registry.host},${address}`);
  setVariable("http_proxy", `http://operator:pass%40word@${address}`);
  const image = await build(
    `RUN <<'END'
#!/bin/bash
for request in "GET http://packages.test/a" "CONNECT packages.test:443"; do
  exec 3<>/dev/tcp/127.0.0.1/\${http_proxy##*:}
  printf '%s HTTP/1.1\\r\\nHost: packages.test\\r\\nConnection: close\\r\\n\\r\\n' "$request" >&3
  tail -n 1 <&3 >>/out
done
cat /proc/*/environ >/seen
END`,
    { untrusted: true },
  );
  expect(await textIn(image, "out")).toBe("proxied\ntunnelled\n");
  expect(logins).toEqual([
    "http://packages.test/a operator:pass@word",
    "packages.test:443 operator:pass@word",
  ]);
  const seen = await textIn(image, "seen");
  expect(seen).toContain("HTTP_PROXY=http://127.0.0.1:");
  expect(seen + image.log).not.toMatch(/operator|pass(@|%40)word/);
});

test("RUN reaches only the loopback port that is opened, and none of this machine's files or variables", async () => {
  const servers = [0, 1].map(() => createServer((socket) => socket.end("reached\n")).listen(0, "127.0.0.1"));
  onTestFinished(() => servers.forEach((server) => void server.close()));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const [open, closed] = servers.map((server) => server.address().port);
  setVariable("UNIKILN_BUILD_ALLOW", `${registry.host},localhost:${open}`);
  setVariable("WORKER_KEY", "private");
  // In the sandbox, 10.0.2.2 is this machine's loopback.
  const places = [`127.0.0.1/${open}`, `127.0.0.1/${closed}`, `10.0.2.2/${open}`, `10.0.2.2/${closed}`];
  const { log } = await build(
    `RUN for at in ${places.join(" ")}; do echo "$at $(bash -c "cat </dev/tcp/$at" 2>/dev/null || echo closed)"; done; \\
     echo "key=$WORKER_KEY"; ls -d ${cache} /work 2>/dev/null; cat /proc/self/uid_map; \\
     while read -r name set; do [ $name != CapBnd: ] || echo "raw sockets $((0x$set >> 13 & 1))"; done </proc/self/status`,
    { untrusted: true },
  );
  const [, ...lines] = log
    .slice(log.indexOf("[2/2]"))
    .replaceAll(/^#\d+ /gm, "")
    .split("\n");
  expect(lines.slice(0, 5)).toEqual([
    ...places.map((at, index) => `${at} ${index ? "closed" : "reached"}`),
    "key=",
  ]);
  expect(lines[5]).toMatch(/^ *0 +[1-9]\d* +\d+$/);
  expect(lines[6]).toBe("raw sockets 0");
});

test.each([
  ["SECONDS", "3", "while :; do sleep 1; done", /ran for over 3 s/],
  ["PROCESSES", "60", "f() { sleep 600 & f & wait; }; f", /reached 60 processes/],
  ["MEMORY", "200M", "{ dd if=/dev/zero bs=1M count=400; sleep 600; } | tail", /over 200 MiB of memory/],
  ["DISK", "100M", "dd if=/dev/zero of=/a bs=1M count=150; sleep 600", /over 100 MiB of disk/],
])("the limit on %s stops a step, and the next build runs", async (name, value, command, message) => {
  setVariable(`UNIKILN_BUILD_${name}`, value);
  await expect(build(`RUN ${command}`)).rejects.toMatchObject({
    code: "build_limit",
    message: expect.stringMatching(message),
  });
  vi.stubEnv(`UNIKILN_BUILD_${name}`, undefined);
  expect((await build(`RUN echo ${name}`)).log).toMatch(new RegExp(`^#\\d+ ${name}$`, "m"));
});
