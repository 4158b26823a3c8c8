/** From upload to verdict by the API alone, with every part real. */
import { createHash, randomBytes } from "node:crypto";
import {
  copyFileSync,
  mkdirSync,
  mkdtempSync,
  openAsBlob,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startService, type TestService } from "../../cli/test/service.ts";
import { Client } from "../../client/index.ts";
import { type NewBuild, Run } from "../../core/api.ts";
import { Result } from "../../core/result.ts";
import { runChild } from "../../host/child.ts";
import { catalogDir, packageRoot } from "../../host/paths.ts";
import { buildSleeper } from "../../web/test/programs.ts";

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
  // An emulated run also has six counted pairs.
  const boots = metrics.some(({ name }) => name === "instructions") ? 28 : 16;
  expect(raw.map((sample) => sample.console)).toEqual(
    Array(boots).fill(expect.stringContaining("Hello, world!")),
  );
  expect(exitCode).toBe(metrics[0]?.comparisons[0]?.verdict === "worse" ? 1 : 0);
  expect(createHash("sha256").update(read("app.img")).digest("hex")).toBe(run.build.image?.sha256);
}, 400_000);

test("the gate fails a build at half the speed, passes the first again, and shows no secret", async () => {
  const token = await service.unikiln(["admin", "token", "--email", "ci@example.com"]);
  expect(token).toMatchObject({ exitCode: 0, stdout: expect.stringMatching(/^ukt_\S+\n$/) });
  const client = new Client(service.url, { token: token.stdout.trim() });
  await client.projects.setSecret("ci", "PASSWORD", { value: "open sesame" });

  async function submit(milliseconds: number, flags: string) {
    const args = `--project ci --name app --suite run --pairs 6 --json ${flags}`.split(" ");
    const { exitCode, stdout, stderr } = await service.unikiln(
      ["submit", await buildSleeper(folder, milliseconds), ...args],
      { UNIKILN_TOKEN: token.stdout },
    );
    expect(`${stdout}${stderr}`).not.toContain("sesame");
    return { exitCode, stderr, ...JSON.parse(stdout) };
  }
  const first = await submit(300, "--branch main --targets unikernel");
  expect(first, first.stderr).toMatchObject({
    exitCode: 0,
    raw: { 0: { console: expect.stringContaining("11 characters: [secret]") } },
  });
  const image = await service.fetch(client.imageUrl((await client.getRun(first.run.id)).build.id), {
    headers: { authorization: `Bearer ${token.stdout.trim()}` },
  });
  expect([image.status, (await image.text()).includes("sesame")]).toEqual([200, false]);

  const gate = "--branch topic --against main --fail-on-regression";
  const slow = await submit(600, gate);
  expect(slow, slow.stderr).toMatchObject({
    exitCode: 1,
    targets: ["unikernel", "base"],
    gate: { status: "regression" },
  });
  expect(await submit(300, gate)).toMatchObject({ exitCode: 0, targets: ["unikernel", "base"] });
}, 400_000);

test("a folder is submitted whole, with its settings and a folder of extra files", async () => {
  const [input, extra] = [join(folder, "my app"), join(folder, "static")];
  for (const path of [input, join(extra, "deep")]) mkdirSync(path, { recursive: true });
  copyFileSync(hello, join(input, "hello"));
  writeFileSync(join(input, "unikiln.yaml"), "program: hello\nsuite: boot\n");
  writeFileSync(join(extra, "deep", "page"), "text");
  const flags = ["--file", `${extra}:/srv`, ..."--targets unikernel --pairs 6 --json".split(" ")];
  const { stdout, stderr } = await service.unikiln(["submit", input, ...flags]);
  const { suite, run } = JSON.parse(stdout);
  expect(suite, stderr).toBe("boot");
  expect((await service.client.getRun(run.id)).build).toMatchObject({
    name: "my app",
    files: [{ path: "/srv/deep/page" }],
  });
});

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
    build: {
      input: { upload: (await client.upload(await openAsBlob(hello), { name: "hello" })).id },
      settings: { network: true },
    },
    settings: { suite: "http", port: 8080, targets: ["linux"] },
  });
  expect(await client.waitForRun(id)).toMatchObject({
    state: "failed",
    attempt: 1,
    error: { code: "program_not_listening", console: expect.stringContaining("Hello, world!") },
  });
});
