// The operator's Docker daemon. It runs the steps itself, so of the sandbox's limits only time applies.

import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { UnikilnError } from "../../core/errors.ts";
import { runChild, startChild } from "../../host/child.ts";
import { findTool } from "../../host/tools.ts";
import { writeTar } from "../archives/pack.ts";
import type { Recipe } from "../container/context.ts";
import { type Folder, newFile } from "../tree.ts";
import { authFile, buildFlags, type Engine, type EngineJob } from "./engine.ts";
import { Transcript } from "./transcript.ts";

const LIST_TIMEOUT_MS = 60_000;
const DOCKERFILE = ".unikiln.Dockerfile";

function client(untrusted: boolean): string {
  if (untrusted && process.env.UNIKILN_BUILD_UNCONFINED !== "1") {
    throw new UnikilnError(
      "forbidden",
      "This service builds with Docker, which cannot be held to its limits on memory, processes, disk and network, so it refuses Dockerfiles and image references. Upload an image archive, or ask the operator to use buildah or to accept that with UNIKILN_BUILD_UNCONFINED=1.",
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
  if (!job.workspace.untrusted) return process.env;
  await writeFile(join(folder, "config.json"), authFile(job));
  return { ...process.env, DOCKER_CONFIG: folder };
}

export const docker: Engine = {
  async localImages(untrusted) {
    const list = [client(untrusted), "images", "--no-trunc", "--format={{.ID}} {{.Repository}}:{{.Tag}}"];
    const { exitCode, stdout, stderr } = await runChild(list, { timeoutMs: LIST_TIMEOUT_MS });
    if (exitCode !== 0) {
      throw new UnikilnError(
        "unavailable",
        `Docker does not answer (${stderr.trim()}). Start it, or check DOCKER_HOST.`,
      );
    }
    return [...stdout.matchAll(/([0-9a-f]{64}) ([^<\s]+)$/gm)].map(([, id = "", name = ""]) => ({
      id,
      name,
    }));
  },

  async produce(job, output) {
    const { source, workspace, signal } = job;
    const folder = workspace.newPath();
    await mkdir(folder);
    const env = await environmentFor(job, folder);
    const transcript = new Transcript(job);

    async function run(args: string[], stdout: number | "pipe" = "pipe", input?: Folder): Promise<void> {
      const child = startChild([client(workspace.untrusted), ...args], {
        env,
        signal,
        stdout,
        stdin: input && "pipe",
      });
      const streams = stdout === "pipe" ? [child.stdout, child.stderr] : [child.stderr];
      if (input) writeTar(input, child.stdin).catch(() => child.stdin.destroy());
      const [{ exitCode }] = await Promise.all([
        child.exited,
        ...streams.map((stream) => transcript.read(stream)),
      ]);
      signal.throwIfAborted();
      if (exitCode !== 0) throw transcript.failure("Docker");
    }

    if ("reference" in source) {
      const name = /[:@][^/]*$/.test(source.reference) ? source.reference : `${source.reference}:latest`;
      const isLocal =
        !workspace.untrusted && !job.fresh && job.localImages.some((image) => image.name === name);
      if (!isLocal) await run(["pull", "--", name]);
      return run(["save", "--", name], output);
    }
    const secrets = Object.entries(job.secrets).map(async ([id, secret], index) => {
      await writeFile(join(folder, `secret-${index}`), secret, { mode: 0o600 });
      return `--secret=id=${id},src=${join(folder, `secret-${index}`)}`;
    });
    const flags = [...buildFlags(job), ...(job.fresh ? ["--pull"] : []), ...(await Promise.all(secrets))];
    const id = join(folder, "id");
    await run(
      ["build", "--force-rm", ...flags, `--iidfile=${id}`, `--file=${DOCKERFILE}`, "-"],
      "pipe",
      withDockerfile(source),
    );
    await run(["save", (await readFile(id, "utf8")).trim()], output);
  },
};
