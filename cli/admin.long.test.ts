/** `unikiln admin` on the real `up`. */
import { once } from "node:events";
import { chmodSync, cpSync, mkdtempSync, openAsBlob, readdirSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { withToken } from "../api/test/callers.ts";
import { buildReaches, eventually } from "../api/test/jobs.ts";
import { runChecked, runChild } from "../host/child.ts";
import { cliPath } from "../host/paths.ts";
import { buildSleeper } from "../web/test/programs.ts";
import { startService, type TestService } from "./test/service.ts";

const folder = mkdtempSync(join(tmpdir(), "unikiln-admin-"));
// Under root, PostgreSQL runs as another user, who must be able to pass through.
chmodSync(folder, 0o711);
const home = join(folder, "home");
const email = "early@example.com";
const admin = (args: string[], root = home) =>
  runChild([cliPath, "admin", ...args], { env: { PATH: process.env.PATH, UNIKILN_HOME: root } });

let service: TestService;
let firstToken: Awaited<ReturnType<typeof admin>>;

beforeAll(async () => {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), "close");
  const starting = startService({ home, port, unclaimed: true, env: { UNIKILN_ACCELERATOR: "tcg" } });
  try {
    const isHealthy = async () => expect((await fetch(`http://127.0.0.1:${port}/healthz`)).status).toBe(200);
    await vi.waitFor(isHealthy, { timeout: 170_000, interval: 50 });
    firstToken = await admin(["token", "--email", email]);
  } finally {
    service = await starting;
  }
});

afterAll(async () => {
  await service?.stop();
  rmSync(folder, { recursive: true });
});

const client = () => withToken(service.url, firstToken.stdout.trim()).client;

test("admin token works as soon as /healthz answers", async () => {
  expect(firstToken).toMatchObject({ exitCode: 0, stderr: "" });
  expect(await client().projects.list()).toEqual([{ name: "default", role: "owner" }]);
});

test("accounts are listed, taken out of projects, disabled and enabled, and links are withdrawn", async () => {
  const guest = ["--email", "guest@example.com"];
  const theirs = withToken(service.url, (await admin(["token", ...guest])).stdout.trim()).client;
  await admin(["invite", ...guest]);
  expect((await admin(["invitations"])).stdout).toMatch(/^guest@example.com {2}sets the password {2}\S+\n$/);
  expect(await admin(["withdraw", ...guest])).toMatchObject({ exitCode: 0 });
  expect((await admin(["invitations"])).stdout).toBe("");

  await client().projects.setMember("default", { email: "guest@example.com", role: "member" });
  expect(await admin(["remove-member", ...guest, "--project", "default"])).toMatchObject({ exitCode: 0 });
  expect(await theirs.projects.list()).toHaveLength(1);
  expect(await admin(["remove-member", ...guest, "--project", "default"])).toMatchObject({ exitCode: 1 });

  await admin(["disable", ...guest]);
  await expect(theirs.projects.list()).rejects.toMatchObject({ code: "unauthorized" });
  expect((await admin(["disable", "--email", email])).stderr).toContain("the only admin");
  expect((await admin(["users"])).stdout).toBe(
    `${email}  admin  enabled\nguest@example.com  user  disabled\n`,
  );
  await admin(["enable", ...guest]);
  expect(await admin(["token", ...guest])).toMatchObject({ exitCode: 0 });
}, 300_000);

test("no file of a deleted build or project is left anywhere but in the database's own folder", async () => {
  const caller = client();
  const marker = "the text of a private file";
  const holders = async () =>
    (await runChild(["grep", "-rlF", "--exclude-dir=postgres", "--devices=skip", marker, home])).stdout;
  const context = mkdtempSync(join(folder, "context-"));
  await buildSleeper(context, 1);
  writeFileSync(join(context, "private"), marker);
  writeFileSync(join(context, "Dockerfile"), 'FROM scratch\nCOPY . /\nCMD ["/sleeper-1"]\n');
  await runChecked(["tar", "-cf", `${context}.tar`, "-C", context, "."]);
  await caller.projects.create("doomed");
  caller.switchTo("doomed");
  for (const remove of [(id: string) => caller.deleteBuild(id), () => caller.projects.delete("doomed")]) {
    const upload = await caller.upload(await openAsBlob(`${context}.tar`), { name: "context.tar" });
    const { id } = await caller.createBuild({ input: { upload: upload.id } });
    await buildReaches({ client: caller }, id, { state: "succeeded" });
    expect(await holders()).toContain("build-cache");
    await remove(id);
    await eventually(async () => expect(await holders()).toBe(""));
    await eventually(() => expect(readdirSync(join(home, "build-cache"))).toEqual([]));
  }
}, 300_000);

test("a backup or a restore that lacks a file copies the rest, names the loss and fails", async () => {
  const upload = async (name: string) => (await client().upload(new Blob([name]), { name })).sha256;
  const [whole = "", damaged = "", missing = ""] = await Promise.all(
    ["whole", "damaged", "missing"].map(upload),
  );
  const pathOf = (root: string, sha256: string) => join(root, "blobs", sha256.slice(0, 2), sha256);
  function spoil(root: string) {
    writeFileSync(pathOf(root, damaged), "other bytes");
    rmSync(pathOf(root, missing));
  }
  async function expectLoss(outcome: ReturnType<typeof admin>, root: string) {
    const { exitCode, stderr } = await outcome;
    expect(exitCode, stderr).toBe(1);
    expect(stderr.match(/the upload "\w+" in project default/g)).toEqual([
      'the upload "damaged" in project default',
      'the upload "missing" in project default',
    ]);
    const files = readdirSync(join(root, "blobs"), { recursive: true, encoding: "utf8" });
    expect(files.filter((path) => path.length > 64)).toEqual([`${whole.slice(0, 2)}/${whole}`]);
  }
  const at = (name: string) => join(folder, name);

  expect(await admin(["backup", at("good")])).toMatchObject({ exitCode: 0 });
  cpSync(at("good"), at("spoilt"), { recursive: true });
  spoil(at("spoilt"));
  await expectLoss(admin(["restore", at("spoilt")], at("restored")), at("restored"));

  spoil(home);
  await expectLoss(admin(["backup", at("partial")]), at("partial"));
  await Promise.all(["damaged", "missing"].map(upload));
  expect(await admin(["backup", at("mended")])).toMatchObject({ exitCode: 0 });

  rmSync(join(at("good"), "key"));
  expect((await admin(["restore", at("good")], at("keyless"))).stderr).toContain("it has no key");
}, 300_000);
