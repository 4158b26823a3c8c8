/** Jobs, and stand-ins for their work, for tests of the queue. */
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, vi } from "vitest";
import type { WorkerApi } from "../../client/worker/api.ts";
import type { Job } from "../../client/worker/index.ts";
import type { NewBuild } from "../../core/api.ts";
import type { Report } from "../../core/jobs.ts";
import type { Result } from "../../core/result.ts";
import type { Stack } from "./stack.ts";

export const HELLO: NewBuild = { input: { catalog: "hello" } };

export const RESULT: Result = {
  suite: "run",
  targets: ["unikernel", "linux"],
  environment: {
    accelerator: "tcg",
    hypervisor: "qemu",
    machine: "microvm",
    hostCpu: "none",
    cpus: 1,
    memoryMib: 64,
    versions: {},
  },
  metrics: [
    {
      name: "wall_time",
      label: "wall time",
      unit: "ms",
      better: "lower",
      samples: { unikernel: [1], linux: [2] },
      comparisons: [],
    },
  ],
  warnings: [],
  raw: [{ pair: 0, target: "linux", commands: [["qemu"]], console: "hello\n", output: "" }],
};

export const MEASURED: Report = { outcome: "measured", result: RESULT };

export function eventually<Value>(check: () => Value | Promise<Value>) {
  return vi.waitFor(check, { timeout: 90_000, interval: 50 });
}

export async function built(job: Job, bytes = "image"): Promise<Report> {
  await writeFile(join(job.folder, "image"), bytes);
  await job.sendImage(join(job.folder, "image"));
  return { outcome: "built", runDefaults: { port: 8080, path: "/ready" } };
}

export async function untilAborted({ signal }: Job): Promise<never> {
  if (!signal.aborted) await once(signal, "abort");
  throw signal.reason;
}

export function gate() {
  let open = () => {};
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

export async function take(worker: WorkerApi, id: string) {
  const claim = await worker.claim(id);
  if (claim.answer !== "granted") throw new Error(`The claim's answer was ${claim.answer}.`);
  return Object.assign(worker.attempt(id, claim.attempt), { task: claim.task });
}

/** The id of a build that has succeeded. Its image is this file. */
export async function finishedBuild(stack: Stack, build = HELLO) {
  const { id } = await stack.client.createBuild(build);
  const attempt = await take((await stack.enrol("build", "elsewhere")).api, id);
  await attempt.sendImage(import.meta.filename);
  await attempt.report({ outcome: "built", runDefaults: {} });
  return id;
}

export function buildReaches({ client }: Pick<Stack, "client">, id: string, expected: object) {
  return eventually(async () => expect(await client.getBuild(id)).toMatchObject(expected));
}

export function runReaches({ client }: Pick<Stack, "client">, id: string, expected: object) {
  return eventually(async () => expect(await client.getRun(id)).toMatchObject(expected));
}
