import { randomUUID } from "node:crypto";
import { request } from "node:http";
import { expect, test } from "vitest";
import type { Page, Run } from "../core/api.ts";
import { finishedBuild, HELLO, RESULT, take } from "./test/jobs.ts";
import { shareServers, startStack } from "./test/stack.ts";

shareServers();

const JSON_TYPE = { "content-type": "application/json" };
const post = (body: unknown) => ({ method: "POST", headers: JSON_TYPE, body: JSON.stringify(body) });

test("each bad request gets a problem document that says what to correct", async () => {
  const { url, client, fetch } = await startStack();
  const stranger = randomUUID();
  const { id: build } = await client.createBuild(HELLO);
  const cases: [string, RequestInit, string, RegExp][] = [
    ["/nothing", {}, "not_found", /no route GET .*openapi\.json/],
    ["/runs", { method: "DELETE" }, "not_found", /no route DELETE/],
    ["/runs/7", {}, "invalid_request", /id: must be an id/],
    ["/runs/%ff", {}, "invalid_request", /malformed/],
    [`/runs/${stranger}`, {}, "not_found", /no run/],
    [`/runs/${build}/events`, {}, "not_found", /no run/],
    [`/builds/${build}/image`, {}, "conflict", /state is queued/],
    ["/runs?limit=0", {}, "invalid_request", /limit/],
    ["/runs?cursor=99999999999999999999", {}, "invalid_request", /cursor/],
    ["/runs?stat=failed", {}, "invalid_request", /"stat"/],
    ["/runs", { method: "POST" }, "invalid_request", /expected object/],
    ["/runs", { method: "POST", body: "{}" }, "invalid_request", /Content-Type: application\/json/],
    ["/runs", { ...post(0), body: "{" }, "invalid_request", /must be JSON/],
    ["/runs", { ...post(0), body: Buffer.from([0x22, 0xff, 0x22]) }, "invalid_request", /UTF-8/],
    ["/runs", post({ build: "x".repeat(2 ** 20) }), "too_large", /uploads/],
    ["/runs", post({ build: stranger }), "not_found", /no build/],
    ["/runs", post({ build, settings: { pairs: 7 } }), "invalid_request", /settings\.pairs: must be even/],
    ["/runs", post({ build: { input: "hello" } }), "invalid_request", /build\.input: must be \{"upload"/],
    ["/runs", post({ build: { ...HELLO, settings: { args: "-v" } } }), "invalid_request", /settings\.args/],
    ["/runs", post({ build: { input: { catalog: "helo" } } }), "not_found", /Choose one of: hello/],
    ["/builds", post({ input: { upload: stranger } }), "not_found", /no upload/],
    ["/builds", post({ ...HELLO, files: [{ upload: stranger, path: "/a" }] }), "not_found", /no upload/],
    ["/builds", post({ ...HELLO, files: [{ upload: stranger, path: "a" }] }), "invalid_request", /absolute/],
    ["/builds", post({ ...HELLO, settings: { args: ["a\0"] } }), "invalid_request", /args\.0: .*NUL/],
    ["/builds", post({ ...HELLO, settings: { env: { "A=B": "" } } }), "invalid_request", /hold '='/],
  ];
  for (const [path, init, code, detail] of cases) {
    const response = await fetch(`${url}/api/v1${path}`, init);
    expect.soft(response.headers.get("content-type"), path).toMatch(/^application\/problem\+json/);
    expect
      .soft(await response.json(), path)
      .toMatchObject({ status: response.status, code, detail: expect.stringMatching(detail) });
  }
  expect((await client.listBuilds()).items).toHaveLength(1);
  expect((await client.listRuns()).items).toEqual([]);
});

test("another site's page may change nothing", async () => {
  const { url, token } = await startStack({ publicUrl: "https://unikiln.example" });
  const status = (headers: Record<string, string>) =>
    new Promise((resolve) => {
      const options = { method: "POST", headers: { ...headers, authorization: `Bearer ${token}` } };
      request(`${url}/api/v1/uploads`, options, (reply) => resolve(reply.resume().statusCode)).end();
    });

  const allowed: Record<string, string>[] = [
    {},
    { host: "localhost:9000", origin: "http://localhost:9000" },
    { origin: url, "sec-fetch-site": "same-origin" },
    { origin: "https://unikiln.example" },
  ];
  const refused: Record<string, string>[] = [
    { origin: "http://site.example" },
    { origin: "http://unikiln.example" },
    { origin: "null" },
    { origin: `${url}0` },
    { "sec-fetch-site": "cross-site" },
    { "sec-fetch-site": "same-site" },
  ];
  expect(await Promise.all(allowed.map(status))).toEqual(allowed.map(() => 201));
  expect(await Promise.all(refused.map(status))).toEqual(refused.map(() => 403));
});

test("pages of a list neither skip nor repeat, while more is added", async () => {
  const stack = await startStack();
  const { client } = stack;
  const build = await finishedBuild(stack);
  const ids: string[] = [];
  for (let count = 0; count < 6; count++) ids.unshift((await client.createRun({ build })).id);

  const pages: string[][] = [];
  for (let cursor: string | null | undefined; cursor !== null; ) {
    const page: Page<Run> = await client.listRuns({ limit: 3, cursor });
    pages.push(page.items.map((run) => run.id));
    cursor = page.next;
    await client.createRun({ build: HELLO });
  }
  expect(pages).toEqual([ids.slice(0, 3), ids.slice(3)]);
  expect((await client.listRuns({ build })).items.map((run) => run.id)).toEqual(ids);
  expect((await client.listRuns({ state: "waiting" })).items).toHaveLength(2);
  expect((await client.listBuilds({ state: "succeeded" })).items).toMatchObject([
    { id: build, project: "default" },
  ]);
});

test("NULs and broken Unicode are stored as U+FFFD, wherever they come", async () => {
  const stack = await startStack();
  const { client } = stack;
  const [odd, stored] = ['a\0b\ud800"\r\u{1f525}', 'a\ufffdb\ufffd"\r\u{1f525}'];
  const upload = await client.upload(new Blob(["x"]), { name: odd });
  const build = await finishedBuild(stack, {
    input: { upload: upload.id },
    settings: { env: { "\udc00": "\ud800" } },
  });
  expect(await client.getBuild(build)).toMatchObject({
    name: stored,
    settings: { env: { "\ufffd": "\ufffd" } },
  });
  expect((await stack.fetch(client.imageUrl(build))).headers.get("content-disposition")).toBe(
    'attachment; filename="a_b_.img"',
  );

  const runner = (await stack.enrol("run")).api;
  const failed = await client.createRun({ build });
  const first = await take(runner, failed.id);
  await first.heartbeat({ linesBefore: 0, lines: [odd] });
  await first.report({ outcome: "failed", error: { code: "program_crashed", message: odd, console: odd } });
  expect((await client.getRun(failed.id)).error).toMatchObject({ message: stored, console: stored });
  expect(await (await stack.fetch(client.logUrl(failed.id))).text()).toBe(`${stored}\n`);

  const measured = await client.createRun({ build });
  const raw = RESULT.raw.map((sample) => ({ ...sample, console: odd }));
  await (await take(runner, measured.id)).report({ outcome: "measured", result: { ...RESULT, raw } });
  const result = await client.getResult(measured.id);
  expect(result.raw[0]?.console).toBe(stored);
  expect(Object.keys(result.metrics[0]?.samples ?? {})).toEqual(["unikernel", "linux"]);
  expect(await stack.sql("select raw::jsonb -> 0 ->> 'console' as text from results")).toEqual([
    { text: stored },
  ]);
});

test("the OpenAPI document names every operation, and each reference in it resolves", async () => {
  const { url } = await startStack();
  const text = await (await fetch(`${url}/api/v1/openapi.json`)).text();
  const { paths, components } = JSON.parse(text);
  const operations = Object.values<object>(paths).flatMap((path) => Object.values(path));
  expect(new Set(operations.map((operation) => operation.operationId)).size).toBe(operations.length);
  for (const { responses } of operations)
    expect(responses.default.content).toHaveProperty(["application/problem+json"]);
  expect(paths["/api/v1/uploads"].post.requestBody.content).toEqual({
    "application/octet-stream": { schema: { type: "string", format: "binary" } },
  });
  const references = [...text.matchAll(/"\$ref":"(.*?)"/g)].map((match) => match[1]);
  expect(references).toContain("#/components/schemas/Run");
  const defined = Object.keys(components.schemas).map((name) => `#/components/schemas/${name}`);
  for (const reference of references) expect(defined).toContain(reference);
});
