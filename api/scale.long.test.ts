/** A benchmark of the API with 100,000 runs stored. It prints its times, and holds only the answers to anything. */
import { expect, test } from "vitest";
import { withDatabase } from "./admin.ts";
import { nextInLine } from "./store/queue.ts";
import { finishedRun, httpResult } from "./test/jobs.ts";
import { type Stack, shareServers, startStack } from "./test/stack.ts";

shareServers();

const RUNS = 100_000;
const REQUESTS = 40;

/** Copies of the one stored run, all in its project: 50 programs, 20 branches, and every twentieth listed under a title of its own. */
const MULTIPLY = `
  set session_replication_role = replica;
  create temporary table copies as
    select n, gen_random_uuid() build, gen_random_uuid() run, 'program ' || n % 50 program from generate_series(2, ${RUNS}) n;
  insert into jobs (id, number, project_id, kind, state, finished_at) overriding system value
    select case kind when 'run' then run else build end, 2 * n + number, project_id, kind, state, finished_at from copies, jobs;
  insert into builds (id, name, catalog, settings, image_sha256, commit, branch)
    select build, program, catalog, settings, image_sha256, md5(n::text), 'branch ' || n / 50 % 20 from copies, builds;
  insert into runs (id, build_id, made_build, settings) select run, build, true, '{}' from copies;
  insert into results select run, suite, accelerator, summary, raw from copies, results;
  insert into series
    select gen_random_uuid(), project_id, 'program ' || n, suite, suite_version, target, metric, label, unit, better, position, hardware, accelerator
    from series, generate_series(0, 49) n;
  insert into points select series.id, 2 * n + 2, run, n, n, n from copies join series using (program);
  insert into publications
    select run, project_id, 2 * n + 2, left(md5(n::text), 22), 'entry ' || n, true, false, false, false
    from copies, publications where n % 20 = 0;
  insert into standings
    select run, target, workload, suite, suite_version, hardware, accelerator, speedup * n, low * n, high * n, value, unit
    from copies, standings where n % 20 = 0;
  alter table jobs alter number restart with ${3 * RUNS};
  analyze`;

async function percentile95(action: () => Promise<unknown>) {
  const times = [];
  for (let count = 0; count < REQUESTS; count++) {
    const start = performance.now();
    await action();
    times.push(performance.now() - start);
  }
  return Number(times.sort((a, b) => a - b)[Math.ceil(0.95 * REQUESTS) - 1]).toFixed(0);
}

async function dispatchTime({ sql, options }: Stack, more: number) {
  await sql(
    `insert into jobs (project_id, kind, state) select id, 'build', 'queued' from projects, generate_series(1, ${more}); analyze jobs`,
  );
  return withDatabase(options.postgres, (db) =>
    percentile95(async () =>
      expect(await nextInLine(db, { kind: "build", hypervisors: [] })).toHaveLength(1),
    ),
  );
}

test("lists, history and boards answer with 100,000 runs stored", async () => {
  const stack = await startStack({ catalog: [{ name: "go-http", description: "" }] });
  const { client } = stack;
  const first = await finishedRun(
    stack,
    { build: { input: { catalog: "go-http" } } },
    httpResult({ unikernel: 2, linux: 1 }),
  );
  await client.publishRun(first.id, { listed: true });
  await stack.sql(MULTIPLY);
  expect(await stack.sql("select count(*)::int from results")).toEqual([{ count: RUNS }]);

  const { history, published } = client;
  const series = String((await history.listSeries())[0]?.id);
  const board = {
    hardware: "none, 1 vCPU, microvm",
    accelerator: "tcg",
    suite: "http",
    suiteVersion: 1,
  } as const;
  const cases: [name: string, length: number, ask: () => Promise<unknown[]>][] = [
    ["Runs", 20, async () => (await client.listRuns()).items],
    [
      "Runs, half way back",
      100,
      async () => (await client.listRuns({ limit: 100, cursor: String(RUNS) })).items,
    ],
    ["Runs of a branch", 20, async () => (await client.listRuns({ branch: "branch 7" })).items],
    ["Failed runs", 0, async () => (await client.listRuns({ state: "failed" })).items],
    ["Builds of a commit", 1, async () => (await client.listBuilds({ commit: "c81e728d" })).items],
    ["Series", 102, () => history.listSeries()],
    ["A series' points", 100, async () => (await history.listPoints({ series })).items],
    [
      "A series' points on a branch",
      50,
      async () => (await history.listPoints({ series, branch: "branch 7", limit: 50 })).items,
    ],
    ["Boards", 1, async () => (await published.listBoards()).applications],
    ["Applications' board, of 5,001", 100, async () => (await published.getApplicationBoard(board)).entries],
    ["Kernels' board", 2, async () => (await published.getKernelBoard(board)).entries],
  ];
  const rows = [];
  for (const [name, length, ask] of cases) {
    rows.push([name, await percentile95(async () => expect(await ask(), name).toHaveLength(length))]);
  }
  rows.push(["Choosing the next job, of 1,000 queued", await dispatchTime(stack, 1000)]);
  rows.push(["Choosing the next job, of 10,000 queued", await dispatchTime(stack, 9000)]);
  const table = [
    [`With ${RUNS.toLocaleString("en-US")} runs`, "95th percentile, ms"],
    ["---", "---:"],
    ...rows,
  ];
  process.stdout.write(table.map((cells) => `| ${cells.join(" | ")} |\n`).join(""));
}, 900_000);
