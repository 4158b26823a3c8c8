/** The API and the pages as processes of their own. */
import { readdirSync, readFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { expect, test } from "vitest";
import { withToken } from "../api/test/callers.ts";
import { buildReaches, eventually, HELLO } from "../api/test/jobs.ts";
import { shareServers } from "../api/test/stack.ts";
import { WorkerApi } from "../client/worker/api.ts";
import { runChecked, runChild } from "../host/child.ts";
import { cliPath } from "../host/paths.ts";
import {
  admin,
  adminToken,
  newDeployment,
  startCommand,
  startListener,
  temporaryFolder,
} from "./test/api.ts";

shareServers();

const nodeWith = (key: string) => ({
  PATH: process.env.PATH,
  UNIKILN_HOME: temporaryFolder(),
  UNIKILN_WORKER_KEY: key,
});

test("API processes that start together on an empty database serve as one", async () => {
  const env = await newDeployment();
  const web = await startListener("web", { PATH: process.env.PATH });
  const start = () => startListener("api", { ...env, UNIKILN_PAGES_URL: web.url });
  const [first, second, third] = await Promise.all([start(), start(), start()]);
  const token = await adminToken(env);
  const [one, other] = [withToken(first.url, token), withToken(second.url, token)];
  expect(await (await fetch(`${second.url}/queue`)).text()).toContain("Unikiln");

  const keyFile = join(temporaryFolder(), "key");
  const enrol = () => admin(env, "enrol", "builder", "--machine", "node", "--key-file", keyFile);
  await enrol();
  const key = readFileSync(keyFile, "utf8");
  await enrol();
  await admin(env, "drain");
  const { id } = await one.client.createBuild(HELLO);
  // One process that starts must not lift a drain of all.
  expect(await new WorkerApi((await start()).url, key).claim(id)).toEqual({ answer: "busy" });
  await admin(env, "resume");

  const watched = (async () => {
    for await (const _ of other.client.watchBuild(id));
    return other.client.getBuild(id);
  })();
  await startCommand(["builder", "--server", third.url], {
    ...nodeWith(""),
    UNIKILN_WORKER_KEY_FILE: keyFile,
  });
  const { image } = await watched;
  expect((await (await one.fetch(one.client.imageUrl(id))).arrayBuffer()).byteLength).toBe(image?.size);
  expect(await first.child.stop()).toMatchObject({ exitCode: 0 });
});

test("what a killed API was receiving is removed by another, and a slow upload is not", async () => {
  const env = { ...(await newDeployment()), UNIKILN_LEASE_SECONDS: "3" };
  const [killed, survivor] = await Promise.all([startListener("api", env), startListener("api", env)]);
  const headers = { authorization: `Bearer ${await adminToken(env)}` };
  const incoming = () => readdirSync(join(String(env.UNIKILN_HOME), "blobs", "incoming"));
  async function begin(url: string, count: number) {
    const upload = request(`${url}/api/v1/uploads`, { method: "POST", headers }).on("error", () => undefined);
    upload.write("the start");
    await eventually(() => expect(incoming()).toHaveLength(count));
    return upload;
  }
  const slow = await begin(survivor.url, 1);
  const kept = incoming();
  await begin(killed.url, 2);
  await killed.child.kill();
  await eventually(() => expect(incoming()).toEqual(kept));
  expect(await new Promise((resolve) => slow.on("response", resolve).end())).toMatchObject({
    statusCode: 201,
  });
});

test("a worker joins over TLS, and only if it trusts the certificate", async () => {
  const folder = temporaryFolder();
  const [cert, key] = [join(folder, "cert.pem"), join(folder, "key.pem")];
  const subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"];
  await runChecked([
    "openssl",
    "req",
    "-x509",
    "-newkey",
    "rsa:2048",
    "-nodes",
    "-keyout",
    key,
    "-out",
    cert,
    ...subject,
  ]);
  const env = await newDeployment();
  const tls = {
    UNIKILN_TLS_CERT_FILE: cert,
    UNIKILN_TLS_KEY_FILE: key,
    UNIKILN_PUBLIC_URL: "https://127.0.0.1",
  };
  const [secure, plain] = await Promise.all([
    startListener("api", { ...env, ...tls }),
    startListener("api", env),
  ]);
  await expect(fetch(`${secure.url}/healthz`)).rejects.toThrow();

  const node = nodeWith(await admin(env, "enrol", "builder", "--machine", "node"));
  const command = ["builder", "--server", `https://127.0.0.1:${secure.port}`];
  await expect(startCommand(command, node)).rejects.toThrow(/certificate is refused.*NODE_EXTRA_CA_CERTS/);
  await startCommand(command, { ...node, NODE_EXTRA_CA_CERTS: cert });
  const caller = withToken(plain.url, await adminToken(env));
  await buildReaches(caller, (await caller.client.createBuild(HELLO)).id, { state: "succeeded" });
});

test("a setting that cannot be used is refused by name, and no password is shown", async () => {
  const env = await newDeployment();
  const cases: [string, NodeJS.ProcessEnv, RegExp][] = [
    ["api", { UNIKILN_DATABASE_URL: "mysql://me:hunter2@127.0.0.1" }, /Set UNIKILN_DATABASE_URL/],
    [
      "api",
      { UNIKILN_DATABASE_URL: `postgres://me:hunter2@localhost/x?host=${env.UNIKILN_HOME}` },
      /database cannot be used/,
    ],
    ["api", { UNIKILN_REDIS: "" }, /Set UNIKILN_REDIS/],
    ["api", { UNIKILN_SERVICE_KEY: "hunter2" }, /32 random characters/],
    ["api", { UNIKILN_SERVICE_KEY: "", UNIKILN_SERVICE_KEY_FILE: "/absent" }, /UNIKILN_SERVICE_KEY_FILE is/],
    ["api", { UNIKILN_TLS_KEY: "hunter2" }, /TLS needs/],
    ["api", { UNIKILN_S3_BUCKET: "files" }, /Set UNIKILN_S3_ACCESS_KEY/],
    ["api", { UNIKILN_TRUSTED_PROXIES: "proxy" }, /UNIKILN_TRUSTED_PROXIES is/],
    ["up", {}, /UNIKILN_DATABASE_URL is for `unikiln api`/],
  ];
  for (const [command, changes, words] of cases) {
    const outcome = await runChild([cliPath, command, "--port", "0"], {
      env: { ...env, ...changes },
      timeoutMs: 60_000,
    });
    expect(outcome).toMatchObject({ exitCode: 1, stderr: expect.stringMatching(words) });
    expect(outcome.stderr).not.toContain("hunter2");
  }
});
