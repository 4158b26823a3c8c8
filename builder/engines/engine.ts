import type { Recipe } from "../../client/files/context.ts";
import type { Environment } from "../../core/config.ts";
import type { ContainerImage } from "../container/image.ts";
import type { Limits } from "../sandbox/limits.ts";
import type { Workspace } from "../workspace.ts";

export interface EngineJob {
  source: Recipe | { reference: string };
  target: string | undefined;
  buildArgs: Environment;
  secrets: Record<string, string | Buffer>;
  /** `USER:PASSWORD`, by registry. */
  registries: Record<string, string>;
  /** Whether to pull and run everything again. */
  fresh: boolean;
  limits: Limits;
  /** A folder for what the engine keeps between one owner's builds. */
  store: string;
  workspace: Workspace;
  /** Aborts, with the error as its reason, at the time limit or on cancellation. */
  signal: AbortSignal;
}

/** Builds a Dockerfile, or pulls a reference. */
export type Engine = (job: EngineJob) => Promise<ContainerImage>;

/** What messages call the job's image. */
export function imageLabel({ source }: EngineJob): string {
  return "reference" in source ? source.reference : `The image that ${source.label} makes`;
}

/** Docker Hub has several names, and each engine files its login under one of them. */
export function loginsFor({ registries }: EngineJob, dockerHub: string): [host: string, login: string][] {
  return Object.entries(registries).map(([host, login]) => [
    /^((index|registry-1)\.)?docker\.io$/.test(host) ? dockerHub : host,
    login,
  ]);
}
