/** Puts real builds and runs through every fault, and then checks the books and the machines. */
import { createHash } from "node:crypto";
import { readdirSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, vi } from "vitest";
import { MAX_ATTEMPTS_LOST } from "../../api/store/leases.ts";
import { eventually, HELLO } from "../../api/test/jobs.ts";
import { pause } from "../../client/http.ts";
import type { NewRun } from "../../core/api.ts";
import { descendants } from "../up/test/processes.ts";
import { type Cluster, startCluster } from "./cluster.ts";
import { Dice, FAULTS } from "./faults.ts";
import { shell } from "./isolated.ts";

const PAIRS = 6;
const LONGEST_FAULT_MS = 4000;

/** Kept by PostgreSQL itself, in the transaction of each change. */
const AUDIT = `
  create table endings (id uuid);
  create function note_ending() returns trigger language plpgsql
    as 'begin insert into endings values (new.id); return new; end';
  create trigger endings after update of state on jobs for each row
    when (old.finished_at is not null or new.finished_at is not null) execute function note_ending()`;

export interface Ordeal {
  /** Each is two jobs: a build and a run. */
  runs: number;
  /** How often each fault strikes. */
  rounds: number;
  /** The next fault, and its share of the runs, wait until no more than this many jobs are unfinished. */
  backlog: number;
}

/** Asks either API until one accepts. The key makes one job of all the tries. */
function submit({ callers }: Cluster, index: number): Promise<string[]> {
  const request: NewRun = {
    build: { ...HELLO, settings: { env: { NUMBER: String(index) } } },
    settings: { suite: "run", targets: ["unikernel"], pairs: PAIRS },
  };
  let tries = index;
  return eventually(async () => {
    const { client } = callers[tries++ % 2] as Cluster["callers"][number];
    const { id, build } = await client.createRun(request, { idempotencyKey: `run ${index}` });
    return [id, build.id];
  });
}

function drainTo({ sql }: Cluster, most: number): Promise<void> {
  return vi.waitFor(
    async () =>
      expect((await sql("select from jobs where finished_at is null")).length).toBeLessThanOrEqual(most),
    { timeout: 300_000, interval: 250 },
  );
}

async function checkBooks({ sql, callers }: Cluster, accepted: string[]): Promise<string> {
  const jobs = await sql(`select jobs.*, (select count(*)::int from endings where id = jobs.id) endings,
    (select count(*)::int from results where run_id = jobs.id) results from jobs`);
  expect(jobs.map(({ id }) => id).sort()).toEqual(accepted.toSorted());
  const { client, fetch } = callers[0] as Cluster["callers"][number];
  for (const { id, kind, state, error, endings, results, attempts_lost } of jobs) {
    expect({ id, endings, results }).toEqual({ id, endings: 1, results: Number(kind === "run" && !error) });
    if (state !== "succeeded") {
      // Only a job that was hit every time may fail, and then its run with it.
      expect(error).toMatchObject({ code: expect.stringMatching(/^(worker_lost|out_of_space)$/) });
      const failedBuild = kind === "run" && (await client.getRun(id)).build.state === "failed";
      expect(attempts_lost).toBe(failedBuild ? 0 : MAX_ATTEMPTS_LOST - 1);
    } else if (kind === "run") {
      expect((await client.getResult(id)).metrics[0]?.samples.unikernel).toHaveLength(PAIRS);
    } else {
      const image = Buffer.from(await (await fetch(client.imageUrl(id))).arrayBuffer());
      expect(createHash("sha256").update(image).digest("hex")).toBe(
        (await client.getBuild(id)).image?.sha256,
      );
    }
  }
  const succeeded = jobs.filter(({ state }) => state === "succeeded");
  expect(succeeded.length).toBeGreaterThan(jobs.length / 2);
  const repeated = jobs.filter(({ attempt }) => attempt > 1).length;
  return `${jobs.length} jobs, ${succeeded.length} succeeded, ${repeated} started more than once`;
}

function checkMachines({ nodes, apis, disk }: Cluster): void {
  const networkOf = (pid: number): string => readlinkSync(`/proc/${pid}/ns/net`);
  const networks = [1, ...nodes.map(({ network }) => network.pid)].map(networkOf);
  const strays = descendants(1).filter(
    ({ pid, command }) =>
      /qemu/.test(command) || (!/^ps /.test(command) && !networks.includes(networkOf(pid))),
  );
  expect(strays).toEqual([]);
  const folders = nodes.flatMap(({ disk, name }) => [join(disk, "tmp"), join(disk, name, "scratch", name)]);
  for (const folder of [...folders, join(disk, "blobs", "incoming"), "/dev/shm"])
    expect(readdirSync(folder), folder).toEqual([]);
  expect([...apis, ...nodes.map(({ worker }) => worker)].map(({ crashes }) => crashes)).toEqual([
    0, 0, 0, 0, 0, 0,
  ]);
}

async function endure(cluster: Cluster, { runs, rounds, backlog }: Ordeal, dice: Dice): Promise<string[]> {
  const plan = Array.from({ length: rounds }, () => dice.shuffled(Object.entries(FAULTS))).flat();
  const submitted: Promise<string[]>[] = [];
  const striking: unknown[] = [];
  for (const [index, [name, fault]] of plan.entries()) {
    await drainTo(cluster, backlog);
    while (submitted.length < (runs * (index + 1)) / plan.length)
      submitted.push(submit(cluster, submitted.length));
    await pause(200 + dice.below(1000));
    console.log(name);
    // Faults overlap.
    striking.push(fault({ cluster, side: dice.below(2), milliseconds: 500 + dice.below(LONGEST_FAULT_MS) }));
  }
  await Promise.all(striking);
  return (await Promise.all(submitted)).flat();
}

export async function runOrdeal(folder: string, ordeal: Ordeal): Promise<void> {
  const seed = process.env.UNIKILN_SEED ?? "1";
  const cluster = await startCluster(folder);
  try {
    await cluster.sql(AUDIT);
    await eventually(async () =>
      expect(await cluster.sql("select from workers where seen_at is null")).toEqual([]),
    );
    const accepted = await endure(cluster, ordeal, new Dice(seed));
    expect(accepted).toHaveLength(2 * ordeal.runs);
    await drainTo(cluster, 0);
    await eventually(async () => expect((await fetch("http://127.0.0.1:7001/healthz")).status).toBe(200));
    const summary = await checkBooks(cluster, accepted);
    await eventually(() => checkMachines(cluster));
    console.log(`Figures: seed ${seed}, ${ordeal.rounds * Object.keys(FAULTS).length} faults, ${summary}`);
  } catch (error) {
    console.log(shell(`tail -n 20 ${folder}/*.log | cut -c -400`));
    throw error;
  }
}
