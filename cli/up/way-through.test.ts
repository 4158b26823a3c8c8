/** From upload to verdict by the API alone, with every part real. */
import { createHash, randomBytes } from "node:crypto";
import { copyFileSync, mkdtempSync, openAsBlob, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { type NewBuild, Run } from "../../core/api.ts";
import { Result } from "../../core/result.ts";
import { runChild } from "../../host/child.ts";
import { catalogDir, packageRoot } from "../../host/paths.ts";
import { startService, type TestService } from "../test/service.ts";

const folder = mkdtempSync(join(tmpdir(), "unikiln-api-"));
const hello = join(catalogDir, "hello", "hello");
let service: TestService;

beforeAll(async () => {
  service = await startService();
});

afterAll(async () => {
  await service?.stop();
  rmSync(folder, { recursive: true });
});

async function build(request: NewBuild) {
  const { id } = await service.client.createBuild(request);
  for await (const _ of service.client.watchBuild(id));
  return service.client.getBuild(id);
}

test("the manual's curl script gets a verdict and the image", async () => {
  const script =
    /```sh\n(.*?)```/s.exec(readFileSync(join(packageRoot, "docs", "api.md"), "utf8"))?.[1] ?? "";
  copyFileSync(hello, join(folder, "app"));
  const env = { ...process.env, UNIKILN_SERVER: service.url, UNIKILN_TOKEN: service.token, no_proxy: "*" };
  const { exitCode, stdout, stderr } = await runChild(["sh", "-c", script], {
    cwd: folder,
    env,
    timeoutMs: 380_000,
  });
  expect(stdout, stderr).toMatch(/Built an image.*Pair 8 of 8.*^succeeded$/ms);

  const read = (name: string) => readFileSync(join(folder, name));
  const run = Run.parse(JSON.parse(read("run.json").toString()));
  const { metrics, raw } = Result.parse(JSON.parse(read("result.json").toString()));
  expect(
    Object.entries(metrics[0]?.samples ?? {}).map(([target, values]) => [target, values.length]),
  ).toEqual([
    ["unikernel", 8],
    ["linux", 8],
  ]);
  expect(raw.map((sample) => sample.console)).toEqual(
    Array(16).fill(expect.stringContaining("Hello, world!")),
  );
  expect(exitCode).toBe(metrics[0]?.comparisons[0]?.verdict === "worse" ? 1 : 0);
  expect(createHash("sha256").update(read("app.img")).digest("hex")).toBe(run.build.image?.sha256);
}, 400_000);

test("files, arguments and environment reach the image, and the same request gives the same image", async () => {
  const { client } = service;
  const data = randomBytes(11 * 2 ** 20);
  const request = async (): Promise<NewBuild> => ({
    input: { upload: (await client.upload(await openAsBlob(hello), { name: "../my app\0 (1)" })).id },
    files: [{ upload: (await client.upload(new Blob([data]), { name: "data" })).id, path: "/srv/data" }],
    settings: { args: ["two words"], env: { MODE: "ünï" } },
  });
  const first = await build(await request());
  expect(first).toMatchObject({ state: "succeeded" });
  const image = Buffer.from(await (await service.fetch(client.imageUrl(first.id))).arrayBuffer());
  const parts = [data.subarray(0, 4096), data.subarray(-4096), "\0arg=two words\0", "\0env=MODE=ünï\0"];
  expect(parts.map((part) => image.includes(part))).toEqual([true, true, true, true]);
  expect((await build(await request())).image).toEqual(first.image);
});

test.each([
  ["empty", Buffer.alloc(0), /empty/],
  ["cut", readFileSync(hello).subarray(0, 100), /truncated|cut short/],
  ["setup.exe", Buffer.from("MZ".padEnd(200, "\0")), /Windows/],
])("the upload %s fails its run with the reason, in the user's own terms", async (name, bytes, reason) => {
  const { client } = service;
  const upload = await client.upload(new Blob([bytes]), { name });
  const run = await client.waitForRun(
    (await client.createRun({ build: { input: { upload: upload.id } } })).id,
  );
  expect(run).toMatchObject({
    state: "failed",
    attempt: 0,
    build: { attempt: 1 },
    error: { code: "unsupported_input" },
  });
  expect(run.error?.message).toMatch(reason);
  expect(run.error?.message).toContain(name);
  expect(run.error?.message).not.toContain(service.home);
});

test("a program that never listens fails its run with its console", async () => {
  const { client } = service;
  const { id } = await client.createRun({
    build: { input: { upload: (await client.upload(await openAsBlob(hello), { name: "hello" })).id } },
    settings: { suite: "http", port: 8080, targets: ["linux"] },
  });
  expect(await client.waitForRun(id)).toMatchObject({
    state: "failed",
    attempt: 1,
    error: { code: "program_not_listening", console: expect.stringContaining("Hello, world!") },
  });
});
