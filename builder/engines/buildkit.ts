// BuildKit (builder/buildkit), inside the sandbox. All that it needs arrives as one tar stream.

import { closeSync, openSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { z } from "zod";
import { scan } from "../../client/files/scan.ts";
import { type Folder, makeFolder, newFile, newFolder, place } from "../../client/files/tree.ts";
import { writeTar } from "../../client/files/write-tar.ts";
import type { Opening } from "../../core/environment/kinds.ts";
import { UnikilnError } from "../../core/errors.ts";
import { drain, FIRST_EXTRA_FD } from "../../host/child.ts";
import { rawEnvironment } from "../../host/environment.ts";
import { buildkitPath } from "../../host/paths.ts";
import { requireBuilt } from "../../host/tools.ts";
import { settingsIn } from "../container/image.ts";
import { Sandbox } from "../sandbox/index.ts";
import { cacheBytes, DISCARD, LOCK, STORE, SWEEP, tidyAfterKill } from "./buildkit-store.ts";
import { type Engine, type EngineJob, imageLabel, loginsFor } from "./engine.ts";
import { buildFailure } from "./failure.ts";
import { type LocalImage, listLocalImages, saveLocalImage } from "./local-images.ts";
import { readOutput, withNewFile } from "./output.ts";
import { Transcript } from "./transcript.ts";

const PROXIES = ["http_proxy", "https_proxy", "no_proxy"].flatMap((name) => [name, name.toUpperCase()]);
const OUTCOME_FD = FIRST_EXTRA_FD;
/** The sandbox's root may not be able to reach the engine's path, so it is handed the open file. */
const ENGINE_FD = FIRST_EXTRA_FD + 1;

/** Its argument says whether to discard the store first. The job's JSON holds secrets, so it lies in memory. */
const SCRIPT = `${LOCK}
if [ "$1" = true ]; then ${DISCARD}; fi
${SWEEP}
job=$(mktemp -d job.XXXXXX); mkdir /job "$job/tmp"; mount -n --bind "$job" /job; mount -n --bind "$job/tmp" /tmp
tar -x -C / --no-overwrite-dir --warning=no-timestamp
/proc/self/fd/${ENGINE_FD} /run/job.json </dev/null || :
${SWEEP}`;

/** As in builder/buildkit/main.go. */
const Outcome = z.object({
  config: z.unknown().optional(),
  wanted: z.array(z.string()).default([]),
  damaged: z.boolean().default(false),
  error: z.string().default(""),
  line: z.int().optional(),
  lastOutput: z.string().optional(),
});
type Outcome = z.infer<typeof Outcome>;

/** One build may take several attempts, each of which learns something for the next. */
interface Attempt {
  localImages: LocalImage[];
  /** The archives of the local images that an earlier attempt wanted, by id. */
  archives: Map<string, string>;
  discardStore: boolean;
}

/** The user's own Dockerfile may use a registry on the user's own machine. */
function openingsFor({ source, buildArgs, limits, workspace }: EngineJob): Opening[] {
  if (workspace.untrusted) return limits.openings;
  const lines =
    "reference" in source ? [source.reference] : source.dockerfile.match(/^\s*(FROM|ARG)\s.*|from=\S+/gim);
  const own = [...(lines ?? []), ...Object.values(buildArgs)]
    .flatMap((line) => line.split(/[\s="',]+/))
    .map((word) => Number(/^(?:localhost|127\.0\.0\.1):(\d{1,5})(\/|$)/.exec(word)?.[1]))
    .filter((port) => port <= 65535)
    .map((port) => ({ range: "127.0.0.1", port }));
  return [...limits.openings, ...own];
}

/** The options of BuildKit's Dockerfile frontend. */
function frontendOptions({ source, target, buildArgs, fresh }: EngineJob): Record<string, string> {
  // A reference is built as a Dockerfile of one line, and nothing is to be added to it.
  const values = "reference" in source ? { BUILDKIT_DISABLE_ONBUILD: "1" } : buildArgs;
  return {
    ...Object.fromEntries(Object.entries(values).map(([name, value]) => [`build-arg:${name}`, value])),
    ...(target && { target }),
    ...(fresh && { "no-cache": "" }),
  };
}

function parcelFor(job: EngineJob, { localImages, archives }: Attempt): Folder {
  const { source, limits } = job;
  const root = newFolder();
  const add = (path: string, text: string): void => place(root, path, newFile(Buffer.from(text), 0o600));
  const secrets = Object.entries(job.secrets).map(([id, value]) => [
    id,
    Buffer.from(value).toString("base64"),
  ]);
  const description = {
    store: STORE,
    cacheBytes: cacheBytes(limits),
    context: "/job/context",
    recipe: "/job/recipe",
    options: frontendOptions(job),
    secrets: Object.fromEntries(secrets),
    logins: Object.fromEntries(loginsFor(job, "registry-1.docker.io")),
    mirror: limits.mirror,
    localImages: localImages.map(({ id, name }) => ({
      id,
      name,
      archive: archives.has(id) ? `/job/${id}` : "",
    })),
  };
  add("/run/job.json", JSON.stringify(description));
  add("/job/recipe/Dockerfile", "reference" in source ? `FROM ${source.reference}` : source.dockerfile);
  // The context is already filtered. This file keeps BuildKit from applying its .dockerignore again.
  add("/job/recipe/Dockerfile.dockerignore", "\n");
  makeFolder(root, "/job").entries.set("context", "context" in source ? source.context : newFolder());
  for (const [id, path] of archives) place(root, `/job/${id}`, scan(path, undefined));
  return root;
}

/** Writes the root filesystem to the descriptor `output`. An engine that crashes counts as a damaged store. */
async function runEngine(
  sandbox: Sandbox,
  job: EngineJob,
  attempt: Attempt,
  output: number,
): Promise<Outcome> {
  const engine = openSync(requireBuilt(buildkitPath, "The engine for Dockerfiles"), "r");
  const child = sandbox.start(["sh", "-ec", SCRIPT, "sh", `${attempt.discardStore}`], {
    stdin: "pipe",
    stdout: output,
    extra: ["pipe", engine],
    env: {
      ...Object.fromEntries(PROXIES.map((name) => [name, rawEnvironment[name]])),
      XDG_RUNTIME_DIR: "/run",
      GOTRACEBACK: "none",
      // The transcript limits the log, and by whole lines.
      BUILDKIT_STEP_LOG_MAX_SIZE: "-1",
      BUILDKIT_STEP_LOG_MAX_SPEED: "-1",
    },
  });
  closeSync(engine);
  const transcript = new Transcript(job);
  const [said, unsent] = await Promise.all([
    drain(child.pipe(OUTCOME_FD)),
    writeTar(parcelFor(job, attempt), child.stdin).catch((error) => {
      child.stdin.destroy();
      return error;
    }),
    transcript.read(child.stderr),
    child.exited,
  ]);
  sandbox.signal.throwIfAborted();
  if (unsent instanceof UnikilnError) throw unsent;
  const outcome = Outcome.parse(said ? JSON.parse(said) : { damaged: true, error: transcript.tail.at(-1) });
  return {
    ...outcome,
    error: transcript.mask(outcome.error),
    lastOutput: transcript.mask(outcome.lastOutput ?? ""),
  };
}

/** Returns the image's configuration, and the path of its root filesystem's archive. */
async function build(sandbox: Sandbox, job: EngineJob): Promise<{ config: unknown; path: string }> {
  const { workspace, signal } = job;
  const localImages = await listLocalImages(workspace.untrusted, signal);
  const archives = new Map<string, string>();
  for (let [discardStore, wasDiscarded] = [false, false]; ; wasDiscarded ||= discardStore) {
    const path = workspace.newPath();
    const attempt = { localImages, archives, discardStore };
    const outcome = await withNewFile(path, (output) => runEngine(sandbox, job, attempt, output));
    if (outcome.config) return { config: outcome.config, path };

    const wanted = localImages.filter(({ id }) => outcome.wanted.includes(id) && !archives.has(id));
    for (const image of new Map(wanted.map((each) => [each.id, each])).values()) {
      workspace.log(`Taking ${image.name} from this machine's images.`);
      const archive = workspace.newPath();
      await saveLocalImage(image, archive, signal);
      archives.set(image.id, archive);
    }
    discardStore = outcome.damaged && !wasDiscarded;
    if (discardStore) workspace.log("The build cache may be damaged. Emptying it, and building again.");
    else if (outcome.damaged) throw engineFault(outcome.error);
    else if (wanted.length === 0) throw buildFailure(job, { ...outcome, refused: await sandbox.refused() });
  }
}

function engineFault(cause: string): UnikilnError {
  return new UnikilnError(
    "internal",
    `The engine failed, through no fault of the Dockerfile (${cause.slice(0, 300)}). Check the builder's free disk and memory, and run \`unikiln doctor\` there.`,
  );
}

export const buildkit: Engine = async (job) => {
  await mkdir(job.store, { recursive: true, mode: 0o700 });
  const sandbox = await Sandbox.create(job.store, { ...job.limits, openings: openingsFor(job) }, job.signal);
  const { config, path } = await build(sandbox, job).finally(async () => {
    if (sandbox.signal.aborted) await tidyAfterKill(sandbox, job.limits).catch(() => undefined);
    await sandbox.close();
  });
  const settings = settingsIn(config, imageLabel(job));
  const { files, digest } = await readOutput(path, job);
  return { root: files, settings, digest: digest + JSON.stringify(settings) };
};
