import type { Environment } from "../../core/config.ts";
import type { Recipe } from "../container/context.ts";
import type { Limits } from "../sandbox/limits.ts";
import type { Workspace } from "../workspace.ts";

/** An image that this machine's own engine already has. */
export interface LocalImage {
  id: string;
  name: string;
}

export interface EngineJob {
  source: Recipe | { reference: string };
  target: string | undefined;
  buildArgs: Environment;
  secrets: Record<string, string | Buffer>;
  /** `USER:PASSWORD`, by registry. */
  registries: Record<string, string>;
  /** Whether to pull and run everything again. */
  fresh: boolean;
  localImages: LocalImage[];
  limits: Limits;
  /** A folder for what the engine keeps between one owner's builds. */
  store: string;
  workspace: Workspace;
  /** Aborts, with the error as its reason, at the time limit or on cancellation. */
  signal: AbortSignal;
}

export interface Engine {
  /** Those that a build may use as its base. */
  localImages(untrusted: boolean): Promise<LocalImage[]>;
  /** Writes the image, as `docker save` would, to the open file `output`. */
  produce(job: EngineJob, output: number): Promise<void>;
}

/** The flags that both engines read alike. */
export function buildFlags({ target, buildArgs, fresh }: EngineJob): string[] {
  return [
    ...(target ? [`--target=${target}`] : []),
    ...Object.entries(buildArgs).map(([name, value]) => `--build-arg=${name}=${value}`),
    ...(fresh ? ["--no-cache"] : []),
  ];
}

/** The `auths` file that both engines read. */
export function authFile({ registries }: EngineJob): string {
  const auths = Object.entries(registries).map(([host, login]) => [
    /^((index|registry-1)\.)?docker\.io$/.test(host) ? "https://index.docker.io/v1/" : host,
    { auth: Buffer.from(login).toString("base64") },
  ]);
  return JSON.stringify({ auths: Object.fromEntries(auths) });
}

/** Every word of the job that could name an image. */
export function imageWords({ source, buildArgs }: EngineJob): string[] {
  if ("reference" in source) return [source.reference];
  const lines = source.dockerfile.match(/^\s*(FROM|ARG)\s.*|from=\S+/gim) ?? [];
  return [...lines, ...Object.values(buildArgs)].flatMap((line) => line.split(/[\s="',]+/));
}
