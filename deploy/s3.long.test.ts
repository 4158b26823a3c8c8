/** Blobs in S3, as SeaweedFS serves it. */
import { createHash, randomBytes } from "node:crypto";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { S3 } from "@aws-sdk/client-s3";
import { expect, onTestFinished, test } from "vitest";
import { withToken } from "../api/test/callers.ts";
import { buildReaches, eventually, HELLO } from "../api/test/jobs.ts";
import { shareServers } from "../api/test/stack.ts";
import { startChild } from "../host/child.ts";
import {
  admin,
  adminToken,
  freePort,
  newDeployment,
  startCommand,
  startListener,
  temporaryFolder,
} from "./test/api.ts";
import { fromConda } from "./test/tools.ts";

shareServers();

const KEYS = { accessKey: "tester", secretKey: "a secret for tests" };

async function startSeaweed() {
  const [weed, cwd] = [await fromConda("seaweedfs", "weed"), temporaryFolder()];
  const identities = [{ name: "tester", credentials: [KEYS], actions: ["Admin", "Read", "Write", "List"] }];
  writeFileSync(join(cwd, "s3.json"), JSON.stringify({ identities }));
  const port = await freePort();
  const flags = [
    "-ip=127.0.0.1",
    "-ip.bind=127.0.0.1",
    "-master.telemetry=false",
    "-master.volumeSizeLimitMB=64",
  ];
  flags.push(
    "-dir=.",
    "-volume.max=64",
    "-s3",
    "-s3.config=s3.json",
    "-s3.port.iceberg=0",
    `-s3.port=${port}`,
  );
  for (const name of ["master.port", "volume.port", "filer.port"]) flags.push(`-${name}=${await freePort()}`);
  for (const name of ["master", "volume", "filer", "s3"])
    flags.push(`-${name}.port.grpc=${await freePort()}`);
  const server = startChild([weed, "server", ...flags], { cwd, stdout: "ignore", stderr: "ignore" });
  onTestFinished(async () => void (await server.kill()));

  const endpoint = `http://127.0.0.1:${port}`;
  const credentials = { accessKeyId: KEYS.accessKey, secretAccessKey: KEYS.secretKey };
  const s3 = new S3({ endpoint, credentials, region: "us-east-1", forcePathStyle: true });
  async function bucket(Bucket: string) {
    await eventually(() => s3.createBucket({ Bucket }));
    return {
      names: async () =>
        (await s3.listObjectsV2({ Bucket })).Contents?.map(({ Key }) => Key?.split("/")[1]) ?? [],
      env: {
        UNIKILN_S3_ENDPOINT: endpoint,
        UNIKILN_S3_BUCKET: Bucket,
        UNIKILN_S3_ACCESS_KEY: KEYS.accessKey,
        UNIKILN_S3_SECRET_KEY: KEYS.secretKey,
      },
    };
  }
  return { server, bucket };
}

test("APIs with no disk in common store, serve, collect, back up and restore through S3", async () => {
  const { server, bucket } = await startSeaweed();
  const files = await bucket("files");
  const env = { ...(await newDeployment()), ...files.env, UNIKILN_MAX_STORAGE_MIB: "30" };
  await expect(startListener("api", { ...env, UNIKILN_S3_SECRET_KEY: "wrong" })).rejects.toThrow(
    /status 403/,
  );
  const first = await startListener("api", env);
  const second = await startListener("api", { ...env, UNIKILN_HOME: temporaryFolder() });
  const token = await adminToken(env);
  const caller = withToken(first.url, token);
  const { client } = caller;

  const upload = (size: number) => client.upload(new Blob([randomBytes(size)]), { name: "file" });
  const [large, empty] = [await upload(20e6), await upload(0)];
  await expect(upload(20e6)).rejects.toMatchObject({ code: "limit_reached" });
  const builder = await startCommand(["builder", "--server", second.url], {
    PATH: process.env.PATH,
    UNIKILN_HOME: temporaryFolder(),
    UNIKILN_WORKER_KEY: await admin(env, "enrol", "builder", "--machine", "node"),
  });
  const build = async (upload: string) => {
    const { id } = await client.createBuild({ ...HELLO, files: [{ upload, path: "/file" }] });
    await buildReaches(caller, id, { state: "succeeded" });
    return client.getBuild(id);
  };
  const [kept, deleted] = [await build(empty.id), await build(large.id)];
  expect(await files.names()).toHaveLength(5);
  await client.deleteBuild(deleted.id);
  // The refused upload goes too.
  await eventually(async () =>
    expect((await files.names()).sort()).toEqual([empty.sha256, kept.image?.sha256].sort()),
  );
  expect(readdirSync(join(String(env.UNIKILN_HOME), "blobs"), { recursive: true })).toEqual(["incoming"]);
  await builder.child.stop();

  const backup = join(temporaryFolder(), "backup");
  await expect(
    admin(
      { ...env, ...Object.fromEntries(Object.keys(files.env).map((name) => [name, ""])) },
      "backup",
      `${backup}-0`,
    ),
  ).rejects.toThrow("is missing");
  await admin(env, "backup", backup);
  const next = { ...(await newDeployment()), ...(await bucket("restored")).env };
  await expect(admin({ ...next, UNIKILN_SERVICE_KEY: "k".repeat(32) }, "restore", backup)).rejects.toThrow(
    "its own key",
  );
  await admin(next, "restore", backup);
  await expect(admin(next, "restore", backup)).rejects.toThrow("has tables");
  const restored = withToken((await startListener("api", next)).url, token);
  const image = Buffer.from(await (await restored.fetch(restored.client.imageUrl(kept.id))).arrayBuffer());
  expect(createHash("sha256").update(image).digest("hex")).toBe(kept.image?.sha256);

  await server.kill();
  await expect(upload(10)).rejects.toMatchObject({ code: "unavailable" });
  expect((await caller.fetch(client.imageUrl(kept.id))).status).toBe(503);
}, 600_000);
