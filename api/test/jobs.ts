/** Jobs, and stand-ins for their work, for tests of the queue. */
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, vi } from "vitest";
import type { WorkerApi } from "../../client/worker/api.ts";
import type { Job } from "../../client/worker/index.ts";
import type { NewBuild, NewRun } from "../../core/api.ts";
import type { Report } from "../../core/jobs.ts";
import type { Result } from "../../core/result.ts";
import { compare } from "../../core/statistics.ts";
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

/** Six samples within 2% of `value`, or as widely spread as asked. */
const around = (value: number, spread: number) =>
  [-1, 0.6, -0.2, 1, 0.2, -0.6].map((at) => value * (1 + at * spread));

/** A result of the `http` suite, given each target's rate. The first target's samples have the spread. */
export function httpResult(
  rates: Record<string, number>,
  changes: Partial<Result> = {},
  spread = 0.02,
): Result {
  const targets = Object.keys(rates);
  const samples = Object.fromEntries(
    Object.entries(rates).map(([target, rate]) => [
      target,
      around(rate, target === "linux" || target === "base" ? 0 : spread),
    ]),
  );
  const [first = [], ...rest] = Object.values(samples);
  const comparisons = rest.map((values, index) => ({
    baseline: String(targets[index + 1]),
    ...compare(first, values, "higher"),
  }));
  const sizes = Object.fromEntries(targets.map((target) => [target, [4096]]));
  return {
    ...RESULT,
    suite: "http",
    standard: true,
    targets,
    metrics: [
      {
        name: "requests_per_second",
        label: "requests per second",
        unit: "1/s",
        better: "higher",
        samples,
        comparisons,
      },
      {
        name: "image_size",
        label: "image size",
        unit: "B",
        better: "lower",
        samples: sizes,
        comparisons: [],
      },
    ],
    ...changes,
  };
}

/** Takes a new run through its builds to this result, in the workers' place. */
export async function finishedRun(stack: Stack, request: NewRun, result: Result, client = stack.client) {
  const { id, build, base } = await client.createRun(request);
  const [builder, runner] = [await stack.enrol("build", "elsewhere"), await stack.enrol("run", "elsewhere")];
  for (const queued of [build, base].filter((it) => it?.state === "queued")) {
    const attempt = await take(builder.api, String(queued?.id));
    await writeFile(join(stack.scratch, "image"), `the image of ${queued?.name}`);
    await attempt.sendImage(join(stack.scratch, "image"));
    await attempt.report({ outcome: "built", runDefaults: {} });
  }
  const attempt = await take(runner.api, id);
  await attempt.heartbeat({ linesBefore: 0, lines: ["a line of the log"] });
  await attempt.report({ outcome: "measured", result });
  await Promise.all([builder.revoke(), runner.revoke()]);
  return { ...(await client.getRun(id)), task: attempt.task };
}

export function storedFiles({ options }: Stack) {
  return readdirSync(options.blobFolder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));
}

/** Every row of every table, as text. */
export async function everythingStored({ sql }: Stack) {
  const tables = await sql("select tablename from pg_tables where schemaname = 'public'");
  const rows = await sql(
    tables.map(({ tablename }) => `select row::text from ${tablename} row`).join(" union all "),
  );
  return rows.map(({ row }) => row).join("\n");
}
