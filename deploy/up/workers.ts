/** The builder and the runner. Each start has a new key and an empty scratch folder. */
import { mkdir, rm } from "node:fs/promises";
import type { Socket } from "node:net";
import { fileURLToPath } from "node:url";
import type { Api } from "../../api/index.ts";
import type { WorkerEnvironment } from "../../client/worker/index.ts";
import { startChild } from "../../host/child.ts";
import { rawEnvironment } from "../../host/environment.ts";
import type { Home } from "./home.ts";
import { redisSocket } from "./redis.ts";
import type { Part } from "./supervisor.ts";

/** The machine of the workers that `up` starts. */
export const LOCAL_MACHINE = "local";

export const KINDS = { builder: "build", runner: "run" } as const;

export type WorkerName = keyof typeof KINDS;

export function worker(home: Home, api: Api, name: WorkerName): Part {
  const script = fileURLToPath(new URL(`../../${name}/worker.js`, import.meta.url));
  const scratch = home.path("scratch", name);
  return {
    name,
    async start(logFd) {
      await rm(scratch, { recursive: true, force: true });
      await mkdir(scratch);
      const environment: WorkerEnvironment = {
        UNIKILN_SERVER: api.url,
        // This revokes the former key, so whatever job a dead worker held is queued again at once.
        UNIKILN_WORKER_KEY: await api.enrolWorker({ name, kind: KINDS[name], machine: LOCAL_MACHINE }),
        UNIKILN_REDIS: redisSocket(home),
        UNIKILN_SCRATCH: scratch,
      };
      const child = startChild([process.execPath, script], {
        env: { UNIKILN_BUILD_CACHE: home.path("build-cache"), ...rawEnvironment, ...environment },
        stderr: logFd,
      });
      child.stdout.resume();
      return child;
    },
    isReady: (child) => (child.stdout as Socket).bytesRead > 0,
  };
}
