// The operator's Docker daemon. It runs the steps itself, so of the sandbox's limits only time applies.

import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Recipe } from "../../client/files/context.ts";
import { type Folder, newFile } from "../../client/files/tree.ts";
import { writeTar } from "../../client/files/write-tar.ts";
import { UnikilnError } from "../../core/errors.ts";
import { startChild } from "../../host/child.ts";
import { environment, rawEnvironment } from "../../host/environment.ts";
import { findTool } from "../../host/tools.ts";
import { readImage } from "../container/image.ts";
import { type Engine, type EngineJob, imageLabel, loginsFor } from "./engine.ts";
import { buildFailure } from "./failure.ts";
import { imagesOf } from "./local-images.ts";
import { readOutput, withNewFile } from "./output.ts";
import { Transcript } from "./transcript.ts";

const DOCKERFILE = ".unikiln.Dockerfile";

function client(untrusted: boolean): string {
  if (untrusted && !environment.UNIKILN_BUILD_UNCONFINED) {
    throw new UnikilnError(
      "forbidden",
      "This service builds with Docker, which cannot be held to its limits on memory, processes, disk and network, so it refuses Dockerfiles and image references. Upload an image archive, or ask the operator to unset UNIKILN_ENGINE or to accept that with UNIKILN_BUILD_UNCONFINED=1.",
    );
  }
  const path = findTool("docker");
  if (path) return path;
  throw new UnikilnError(
    "missing_tool",
    "UNIKILN_ENGINE is docker, which is not installed. Install it, or unset that.",
  );
}

/** The context is already filtered. Docker leaves out of COPY the two files that this ignore file names. */
function withDockerfile({ context, dockerfile }: Recipe): Folder {
  const entries = new Map(context.entries);
  entries.set(DOCKERFILE, newFile(Buffer.from(dockerfile)));
  entries.set(".dockerignore", newFile(Buffer.from(`${DOCKERFILE}\n.dockerignore\n`)));
  return { ...context, entries };
}

/** An upload never gets the operator's own logins. */
async function environmentFor(job: EngineJob, folder: string): Promise<NodeJS.ProcessEnv> {
  if (!job.workspace.untrusted) return rawEnvironment;
  const auths = loginsFor(job, "https://index.docker.io/v1/").map(([host, login]) => [
    host,
    { auth: Buffer.from(login).toString("base64") },
  ]);
  await writeFile(join(folder, "config.json"), JSON.stringify({ auths: Object.fromEntries(auths) }));
  return { ...rawEnvironment, DOCKER_CONFIG: folder };
}

/** The line on which each instruction starts, for the classic builder, which counts steps. */
function instructionLines(dockerfile: string): number[] {
  const lines = [...dockerfile.split("\n").entries()].filter(([, text]) => !/^\s*(#|$)/.test(text));
  return lines.filter((_, at) => !/\\\s*$/.test(lines[at - 1]?.[1] ?? "")).map(([index]) => index + 1);
}

/** The Dockerfile's line, if this line of Docker's output names one. */
function lineIn(text: string, { source }: EngineJob): number | undefined {
  if ("reference" in source) return undefined;
  const step = /^Step (\d+)\//.exec(text)?.[1];
  if (step) return instructionLines(source.dockerfile)[Number(step) - 1];
  return text.startsWith(`${DOCKERFILE}:`) ? Number(text.slice(DOCKERFILE.length + 1)) : undefined;
}

type Run = (args: string[], streams?: { stdout?: number; input?: Folder }) => Promise<void>;

function clientFor(job: EngineJob, env: NodeJS.ProcessEnv): Run {
  const { workspace, signal } = job;
  let line: number | undefined;
  const transcript = new Transcript(job, (text) => {
    line = lineIn(text, job) ?? line;
    workspace.log(text);
  });
  return async (args, { stdout, input } = {}) => {
    const child = startChild([client(workspace.untrusted), ...args], {
      env,
      signal,
      stdout,
      stdin: input && "pipe",
    });
    const streams = stdout === undefined ? [child.stdout, child.stderr] : [child.stderr];
    if (input) writeTar(input, child.stdin).catch(() => child.stdin.destroy());
    const [{ exitCode }] = await Promise.all([
      child.exited,
      ...streams.map((stream) => transcript.read(stream)),
    ]);
    signal.throwIfAborted();
    if (exitCode === 0) return;
    const { tail } = transcript;
    const unreachable = tail.find((text) => /connect to the docker (daemon|API)/i.test(text));
    if (unreachable) {
      throw new UnikilnError(
        "unavailable",
        `Docker does not answer (${unreachable}). Start it, or check DOCKER_HOST.`,
      );
    }
    throw buildFailure(job, {
      error: tail.findLast((text) => /^error\b/i.test(text)) ?? tail.at(-1) ?? "",
      line,
    });
  };
}

/** Returns the image's name. */
async function pull(reference: string, { workspace, fresh, signal }: EngineJob, run: Run): Promise<string> {
  const name = /[:@][^/]*$/.test(reference) ? reference : `${reference}:latest`;
  const own = workspace.untrusted || fresh ? [] : await imagesOf("docker", signal);
  if (!own.some((image) => image.name === name)) await run(["pull", "--", name]);
  return name;
}

/** Returns the image's id. */
async function build(recipe: Recipe, job: EngineJob, folder: string, run: Run): Promise<string> {
  const given = /type=secret/.test(recipe.dockerfile) ? Object.entries(job.secrets) : [];
  const secrets = given.map(async ([id, secret], index) => {
    await writeFile(join(folder, `secret-${index}`), secret, { mode: 0o600 });
    return `--secret=id=${id},src=${join(folder, `secret-${index}`)}`;
  });
  const id = join(folder, "id");
  const flags = [
    ...(job.target ? [`--target=${job.target}`] : []),
    ...Object.entries(job.buildArgs).map(([name, value]) => `--build-arg=${name}=${value}`),
    ...(job.fresh ? ["--no-cache", "--pull"] : []),
    ...(await Promise.all(secrets)),
  ];
  await run(["build", "--force-rm", ...flags, `--iidfile=${id}`, `--file=${DOCKERFILE}`, "-"], {
    input: withDockerfile(recipe),
  });
  return (await readFile(id, "utf8")).trim();
}

export const docker: Engine = async (job) => {
  const { source, workspace } = job;
  const [folder, path] = [workspace.newPath(), workspace.newPath()];
  await mkdir(folder);
  const run = clientFor(job, await environmentFor(job, folder));
  const image = await ("reference" in source
    ? pull(source.reference, job, run)
    : build(source, job, folder, run));
  await withNewFile(path, (stdout) => run(["save", "--", image], { stdout }));
  const { files, digest } = await readOutput(path, job);
  return { ...(await readImage(files, imageLabel(job), workspace)), digest };
};
