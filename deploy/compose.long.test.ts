/** docker-compose.yml, built and run on Debian's Docker daemon. Grafana's image needs a registry, and is left out. */
import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { withToken } from "../api/test/callers.ts";
import { eventually } from "../api/test/jobs.ts";
import { layerOf } from "../builder/test/containers.ts";
import { runChecked, runChild } from "../host/child.ts";
import { catalogDir, cliPath, packageRoot } from "../host/paths.ts";
import { startDaemon, unpackDocker } from "./test/docker.ts";
import { buildServiceImage } from "./test/image.ts";
import { isolatedTest } from "./test/isolated.ts";

const URL = "http://127.0.0.1:7070";
const SERVICES = ["api", "builder", "builder", "postgres", "redis", "runner", "web"];

/** UNIKILN_TEST_IMAGE may name an archive of the image, which saves building it. */
async function prepare(folder: string): Promise<NodeJS.ProcessEnv> {
  const docker = await unpackDocker(folder);
  if (!process.env.UNIKILN_TEST_IMAGE) await buildServiceImage(folder, docker);
  // The checkout's own api.env, workers.env and .env must play no part.
  const project = join(folder, "project");
  cpSync(join(packageRoot, "docker-compose.yml"), join(project, "docker-compose.yml"));
  return { ...docker, COMPOSE_FILE: join(project, "docker-compose.yml") };
}

const COMPOSE = String(process.env.COMPOSE);
const compose = (...args: string[]) => runChecked([COMPOSE, ...args]);
const up = () => compose("up", "--no-build", "--wait", "--scale", "builder=2", "builder", "runner");

type Caller = ReturnType<typeof withToken>;

async function fromUploadToResult(folder: string): Promise<Caller> {
  await up();
  const states = await compose("ps", "--format", "{{.Service}} {{.Health}}");
  expect(states.trim().split("\n").sort()).toEqual(SERVICES.map((name) => `${name} healthy`));
  expect(await (await fetch(URL)).text()).toContain("Unikiln");

  const admin = (...args: string[]) => compose("exec", "-T", "api", "unikiln", "admin", ...args);
  const caller = withToken(URL, (await admin("token", "--email", "admin@example.com")).trim());
  const { token } = caller;
  async function submit(input: string, suite: string) {
    const flags = ["--server", URL, "--project", "default", "--suite", suite, "--pairs", "6", "--json"];
    const env = { PATH: process.env.PATH, UNIKILN_TOKEN: token };
    return JSON.parse(await runChecked([cliPath, "submit", input, ...flags], { cwd: "/", env }));
  }
  // Whether there is a verdict depends on what else the machine is doing.
  const sampled = {
    unikernel: expect.objectContaining({ length: 6 }),
    linux: expect.objectContaining({ length: 6 }),
  };

  // A server needs a tap in the runner, and a RUN step needs the sandbox in a builder.
  expect((await submit(join(catalogDir, "go-http"), "boot")).metrics[0].samples).toEqual(sampled);
  const context = join(folder, "application");
  mkdirSync(context);
  writeFileSync(join(context, "base.tar"), await layerOf());
  writeFileSync(
    join(context, "Dockerfile"),
    'FROM scratch\nADD base.tar /\nRUN echo built >/word && chown 12 /word\nCMD ["/bin/cat", "/word"]\n',
  );
  expect((await submit(context, "run")).metrics[0].samples).toEqual(sampled);

  for (const name of ["builder", "runner"]) {
    const status = await compose(
      "exec",
      "-T",
      name,
      "sh",
      "-c",
      "cat /proc/$(cut -d' ' -f1 /proc/1/task/1/children)/status",
    );
    expect(status).toMatch(/^Uid:\s+7070\s.*^CapEff:\s+0+$/ms);
  }
  const asGrafana = (query: string) =>
    compose(
      "exec",
      "-T",
      "postgres",
      "sh",
      "-c",
      `PGPASSWORD=$(cat /secrets/postgres/grafana) psql -h postgres -U unikiln_grafana -Atc '${query}' unikiln`,
    );
  expect(await asGrafana("select count(*) from grafana.jobs")).toBe("4\n");
  await expect(asGrafana("select from tokens")).rejects.toThrow("permission denied");
  return caller;
}

async function expectIntact({ client }: Caller): Promise<void> {
  expect((await client.listRuns()).items).toMatchObject([{ state: "succeeded" }, { state: "succeeded" }]);
  const { id } = await client.createBuild({ input: { catalog: "hello" } });
  await eventually(async () => expect((await client.getBuild(id)).state).toBe("succeeded"));
}

async function throughBackup(folder: string, caller: Caller): Promise<void> {
  const tool = (name: string, redirection: string) =>
    runChild(["sh", "-c", `"$COMPOSE" run --rm -T ${name} ${redirection}`], { cwd: folder });
  const readKey = () => compose("exec", "-T", "api", "cat", "/secrets/api/service-key");
  const [run] = (await caller.client.listRuns()).items;
  const readImage = async () =>
    Buffer.from(await (await caller.fetch(caller.client.imageUrl(run.build.id))).arrayBuffer());
  const [key, image] = [await readKey(), await readImage()];
  expect(image.toString("latin1", 1, 4)).toBe("ELF");

  expect(await tool("backup", ">backup.tar")).toMatchObject({ exitCode: 0 });
  const overData = await tool("restore", "<backup.tar");
  expect(overData).toMatchObject({
    exitCode: 1,
    stderr: expect.stringMatching(/has tables.*down --volumes/),
  });

  await compose("down", "--volumes");
  await runChecked(["sh", "-c", "head -c 100000 backup.tar >cut.tar"], { cwd: folder });
  expect(await tool("restore", "<cut.tar")).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining("no whole backup"),
  });
  expect(await tool("restore", "<backup.tar")).toMatchObject({ exitCode: 0 });
  await up();
  expect([await readKey(), image.equals(await readImage())]).toEqual([key, true]);
  await expectIntact(caller);
}

/** This test stands where a proxy on the host would. */
async function behindProxy(folder: string): Promise<void> {
  async function guess(client: string): Promise<number> {
    const headers = { "content-type": "application/json", "x-forwarded-for": client };
    const body = JSON.stringify({ email: "admin@example.com", password: "a guess" });
    return (await fetch(`${URL}/api/v1/account/sign-in`, { method: "POST", headers, body })).status;
  }
  writeFileSync(join(folder, "project", "api.env"), "UNIKILN_PUBLIC_URL=https://unikiln.example.com\n");
  for (const [listen, forAnother] of [
    ["127.0.0.1:7070", 403],
    ["0.0.0.0:7070", 429],
  ] as const) {
    await runChecked([COMPOSE, "up", "--no-build", "--wait", "api"], {
      env: { ...process.env, UNIKILN_LISTEN: listen },
    });
    const statuses = await Promise.all(Array.from({ length: 21 }, () => guess("203.0.113.1")));
    expect([statuses.sort().at(-1), await guess("203.0.113.2")]).toEqual([429, forAnother]);
  }
}

/** Docker's own seccomp profile denies user namespaces, and so stands in for Ubuntu's AppArmor. */
async function withoutUserNamespaces(folder: string): Promise<void> {
  const override = join(folder, "confined.yml");
  writeFileSync(
    override,
    "services:\n  builder: { security_opt: !reset [] }\n  runner: { security_opt: !reset [] }\n",
  );
  const files = ["--file", String(process.env.COMPOSE_FILE), "--file", override];
  for (const name of ["builder", "runner"]) {
    const { exitCode } = await runChild([
      COMPOSE,
      ...files,
      "up",
      "--no-build",
      "--wait",
      "--wait-timeout=200",
      name,
    ]);
    expect(exitCode).toBe(1);
    expect(await compose("logs", name)).toMatch(/unikiln: .*not permitted.*Start the container with/);
    await compose("stop", name);
  }
}

isolatedTest(
  {
    file: import.meta.filename,
    name: "Compose goes from upload to result, keeps and restores its data, and is healthy only if it can work",
    timeout: 2_400_000,
  },
  async (folder) => {
    const daemon = await startDaemon(folder, process.env);
    onTestFinished(async () => void (await daemon.stop("SIGTERM", 60_000)), 90_000);
    const archive = process.env.UNIKILN_TEST_IMAGE;
    if (archive) await runChecked(["docker", "load", "--input", archive]);
    try {
      const caller = await fromUploadToResult(folder);
      await compose("kill");
      await compose("down");
      await up();
      await expectIntact(caller);
      await throughBackup(folder, caller);
      await withoutUserNamespaces(folder);
      await behindProxy(folder);
    } catch (error) {
      console.log(await compose("logs", "--tail", "30"));
      throw error;
    } finally {
      await runChild([COMPOSE, "down", "--volumes"]);
    }
  },
  prepare,
);
