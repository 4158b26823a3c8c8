/** docker-compose.yml on Debian's Docker daemon, unpacked and not installed. Grafana's image needs a registry, and is left out. */
import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { withToken } from "../api/test/callers.ts";
import { eventually } from "../api/test/jobs.ts";
import { layerOf } from "../builder/test/containers.ts";
import { runChecked, runChild, startChild } from "../host/child.ts";
import { catalogDir, cliPath, packageRoot } from "../host/paths.ts";
import { buildServiceImage } from "./test/image.ts";
import { isolatedTest, shell } from "./test/isolated.ts";
import { fromConda } from "./test/tools.ts";

const URL = "http://127.0.0.1:7070";
const SERVICES = ["api", "builder", "builder", "postgres", "redis", "runner", "web"];

/** UNIKILN_TEST_IMAGE may name an archive of the image, which saves building it. */
async function prepare(cwd: string): Promise<NodeJS.ProcessEnv> {
  await runChecked(["apt-get", "download", "docker.io", "containerd", "tini"], { cwd });
  for (const name of readdirSync(cwd).filter((each) => each.endsWith(".deb")))
    await runChecked(["dpkg", "-x", name, "."], { cwd });
  return {
    PATH: `${cwd}/usr/bin:${cwd}/usr/sbin:${process.env.PATH}`,
    DOCKER_HOST: `unix://${cwd}/socket`,
    DOCKER_CONFIG: join(cwd, "client"),
    COMPOSE: await fromConda("docker-compose", "docker-compose"),
    IMAGE: process.env.UNIKILN_TEST_IMAGE ?? (await buildServiceImage(cwd, "unikiln:local")),
  };
}

async function startDaemon(cwd: string): Promise<void> {
  writeFileSync(join(cwd, "daemon.json"), JSON.stringify({ "deprecated-key-path": "key.json" }));
  shell("mount -t tmpfs none /run; [ ! -d /etc/docker ] || mount -t tmpfs none /etc/docker");
  const flags = `-H $DOCKER_HOST --config-file daemon.json --data-root ${cwd}/data --init-path ${cwd}/usr/bin/tini-static`;
  const daemon = startChild(["sh", "-c", `exec dockerd ${flags} --log-level error`], {
    cwd,
    stdout: 2,
    stderr: 2,
  });
  onTestFinished(async () => void (await daemon.stop("SIGTERM", 60_000)), 90_000);
  await eventually(() => runChecked(["docker", "version"]));
  await runChecked(["docker", "load", "--input", String(process.env.IMAGE)]);
}

const compose = (...args: string[]) =>
  runChecked([String(process.env.COMPOSE), ...args], { cwd: packageRoot });
const up = () => compose("up", "--no-build", "--wait", "--scale", "builder=2", "builder", "runner");

async function fromUploadToVerdict(folder: string): Promise<void> {
  await up();
  const states = await compose("ps", "--format", "{{.Service}} {{.Health}}");
  expect(states.trim().split("\n").sort()).toEqual(SERVICES.map((name) => `${name} healthy`));
  expect(await (await fetch(URL)).text()).toContain("Unikiln");

  const admin = (...args: string[]) => compose("exec", "-T", "api", "unikiln", "admin", ...args);
  const { client, token } = withToken(URL, (await admin("token", "--email", "admin@example.com")).trim());
  async function submit(input: string, suite: string) {
    const flags = ["--server", URL, "--project", "default", "--suite", suite, "--pairs", "6", "--json"];
    const env = { PATH: process.env.PATH, UNIKILN_TOKEN: token };
    return JSON.parse(await runChecked([cliPath, "submit", input, ...flags], { cwd: "/", env }));
  }
  const verdict = { baseline: "linux", verdict: expect.any(String), speedup: expect.any(Number) };

  // A server needs a tap in the runner, and a RUN step needs the sandbox in a builder.
  expect((await submit(join(catalogDir, "go-http"), "boot")).metrics[0].comparisons).toMatchObject([verdict]);
  const context = join(folder, "application");
  mkdirSync(context);
  writeFileSync(join(context, "base.tar"), await layerOf());
  writeFileSync(
    join(context, "Dockerfile"),
    'FROM scratch\nADD base.tar /\nRUN echo built >/word && chown 12 /word\nCMD ["/bin/cat", "/word"]\n',
  );
  expect((await submit(context, "run")).metrics[0].comparisons).toMatchObject([verdict]);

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

  await compose("kill");
  await compose("down");
  await up();
  expect((await client.listRuns()).items).toMatchObject([{ state: "succeeded" }, { state: "succeeded" }]);
  const { id } = await client.createBuild({ input: { catalog: "hello" } });
  await eventually(async () => expect((await client.getBuild(id)).state).toBe("succeeded"));
}

isolatedTest(
  {
    file: import.meta.filename,
    name: "Compose goes from upload to verdict, and keeps its data",
    timeout: 1_200_000,
  },
  async (folder) => {
    await startDaemon(folder);
    try {
      await fromUploadToVerdict(folder);
    } catch (error) {
      console.log(await compose("logs", "--tail", "30"));
      throw error;
    } finally {
      await runChild([String(process.env.COMPOSE), "down", "--volumes"], { cwd: packageRoot });
    }
  },
  prepare,
);
