/** A benchmark of one API process under many uploads and a long queue. It prints its figures. */
import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { sql } from "kysely";
import { expect, test } from "vitest";
import { withDatabase } from "../api/admin.ts";
import { shareServers } from "../api/test/stack.ts";
import { WorkerApi } from "../client/worker/api.ts";
import { cpuModel } from "../host/cpus.ts";
import { admin, adminToken, newDeployment, startListener } from "./test/api.ts";

shareServers();

const MB = 1e6;
const [UPLOADS, UPLOAD_MB, MEMORY_GOAL_MB] = [50, 100, 400];
const DISPATCHES = 200;

function peakMegabytes(pid: number): number {
  return Math.round(
    (1024 * Number(/^VmHWM:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1])) / MB,
  );
}

async function upload(url: string, token: string): Promise<unknown> {
  const headers = { authorization: `Bearer ${token}`, "content-length": UPLOAD_MB * MB };
  const sending = request(`${url}/api/v1/uploads`, { method: "POST", headers });
  const reply = new Promise((resolve) => sending.on("response", (body) => resolve(json(body))));
  await pipeline(Array(UPLOAD_MB).fill(randomBytes(MB)), sending);
  return reply;
}

test("50 uploads of 100 MB at once leave the API under 400 MB", async () => {
  const env = await newDeployment();
  const { url, child } = await startListener("api", env);
  const token = await adminToken(env);
  const [before, start] = [peakMegabytes(child.pid), performance.now()];
  const replies = await Promise.all(Array.from({ length: UPLOADS }, () => upload(url, token)));
  const [peak, seconds] = [peakMegabytes(child.pid), (performance.now() - start) / 1000];
  process.stdout.write(`${cpuModel()}: ${seconds.toFixed(0)} s, peak memory ${peak} MB, from ${before} MB\n`);
  expect(replies).toMatchObject(Array(UPLOADS).fill({ size: UPLOAD_MB * MB }));
  expect(peak).toBeLessThan(MEMORY_GOAL_MB);
}, 900_000);

/** Ten projects share the queue. */
const queueUpTo = (count: number) => `
  insert into projects (name) select 'project-' || n from generate_series(1, 9) n on conflict do nothing;
  with added as (
    insert into jobs (project_id, kind, state, queued_at)
    select id, 'build', 'queued', now()
    from generate_series(1, (${count} - (select count(*) from jobs where state = 'queued')) / 10), projects
    returning id
  ) insert into builds (id, name, catalog, settings) select id, 'hello', 'hello', '{}' from added;
  analyze`;

test("a worker is given a job from a queue of 1,000, and of 10,000", async () => {
  const env = await newDeployment();
  const { url } = await startListener("api", env);
  const worker = new WorkerApi(url, await admin(env, "enrol", "builder", "--machine", "node"));

  async function dispatchTimes(queued: number): Promise<number[]> {
    await withDatabase({ connectionString: env.UNIKILN_DATABASE_URL }, (db) =>
      sql.raw(queueUpTo(queued)).execute(db),
    );
    const times = [];
    for (let count = 0; count < DISPATCHES; count++) {
      await worker.announce({ hardware: "a test", hypervisors: [], accelerator: null });
      const start = performance.now();
      const id = String((await worker.next()).id);
      const claim = await worker.claim(id);
      times.push(performance.now() - start);
      expect(claim).toMatchObject({ answer: "granted", attempt: 1 });
      await worker
        .attempt(id, 1)
        .report({ outcome: "failed", error: { code: "build_failed", message: "A test." } });
    }
    return times.sort((a, b) => a - b);
  }

  // The first round warms the API up.
  await dispatchTimes(1000);
  for (const queued of [1000, 10_000]) {
    const times = await dispatchTimes(queued);
    const [median, high] = [0.5, 0.95].map((share) => times[Math.ceil(share * DISPATCHES) - 1]?.toFixed(1));
    process.stdout.write(`${queued} queued: median ${median} ms, 95th percentile ${high} ms\n`);
  }
}, 900_000);
