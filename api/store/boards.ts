/** The leaderboards. An entrant stands by the latest listed run of its newest commit, never by its best. */
import type { Selectable } from "kysely";
import type { CatalogEntry, ResultSummary } from "../../core/api.ts";
import {
  type ApplicationBoard,
  type BoardKey,
  type Boards,
  geometricMean,
  type KernelBoard,
  type Machine,
  ranked,
  type Standing,
} from "../../core/publishing.ts";
import type { Database, Tables } from "../database/tables.ts";
import { storedText } from "../database/text.ts";
import { countedSpeedup, OUR_KERNEL, OWN_KERNELS, STANDARD_WORKLOADS } from "./standings.ts";

const ENTRIES_SHOWN = 100;

function listedRuns(db: Database) {
  return db
    .selectFrom("publications")
    .innerJoin("projects", "projects.id", "publications.project_id")
    .innerJoin("runs", "runs.id", "publications.run_id")
    .innerJoin("build_order", "build_order.id", "runs.build_id")
    .where("listed", "=", true);
}

/** The result that a project's badge shows. */
export async function newestListed(
  db: Database,
  project: string,
  title?: string,
): Promise<ResultSummary | undefined> {
  const row = await listedRuns(db)
    .innerJoin("results", "results.run_id", "publications.run_id")
    .select("summary")
    .where("name", "=", project)
    .$if(title !== undefined, (runs) => runs.where("title", "=", storedText(String(title))))
    .orderBy("sort_key", "desc")
    .orderBy("number", "desc")
    .limit(1)
    .executeTakeFirst();
  return row?.summary;
}

function standingsOn(db: Database, { hardware, accelerator }: Machine) {
  return listedRuns(db)
    .innerJoin("standings", "standings.run_id", "publications.run_id")
    .selectAll("standings")
    .select(["slug", "title", "number", "projects.name as project"])
    .where("hardware", "=", storedText(hardware))
    .where("accelerator", "=", accelerator);
}

type Row = Selectable<Tables["standings"]> & { slug: string };

/** Gives what turns each of these rows into a standing. Only their results are read, for their counts. */
async function standingsFor(db: Database, rows: Row[]): Promise<(row: Row) => Standing> {
  const ids = rows.map(({ run_id }) => run_id);
  const results =
    ids.length > 0
      ? await db.selectFrom("results").select(["run_id", "summary"]).where("run_id", "in", ids).execute()
      : [];
  const metrics = new Map(results.map(({ run_id, summary }) => [run_id, summary.metrics]));
  return (row) => ({
    ...timedPartOf(row),
    instructions: countedSpeedup(metrics.get(row.run_id) ?? [], row.target),
  });
}

function timedPartOf(row: Row): Omit<Standing, "instructions"> {
  const { slug, speedup, low, high, value, unit } = row;
  const beside = { memoryBytes: row.memory_bytes, bootMs: row.boot_ms, sizeBytes: row.size_bytes };
  return { slug, speedup, low, high, value, unit, ...beside };
}

/** The fullest come first. */
export async function listBoards(db: Database): Promise<Boards> {
  const standings = db
    .selectFrom("standings")
    .select(["hardware", "accelerator"])
    .groupBy(["hardware", "accelerator"])
    .orderBy(({ fn }) => fn.countAll(), "desc")
    .orderBy("hardware");
  return {
    applications: await standings
      .select(["suite", "suite_version as suiteVersion"])
      .where("target", "=", OUR_KERNEL)
      .groupBy(["suite", "suite_version"])
      .execute(),
    kernels: await standings.where("workload", "is not", null).execute(),
  };
}

export async function applicationBoard(db: Database, key: BoardKey): Promise<ApplicationBoard> {
  const board = standingsOn(db, key)
    .where("suite", "=", storedText(key.suite))
    .where("suite_version", "=", key.suiteVersion)
    .where("target", "=", OUR_KERNEL);
  // Every entry bears on the ranks, but only those that are shown are read whole.
  const all = await board
    .clearSelect()
    .select(["standings.run_id", "speedup", "low", "high"])
    .distinctOn(["project_id", "title"])
    .orderBy("project_id")
    .orderBy("title")
    .orderBy("sort_key", "desc")
    .orderBy("number", "desc")
    .execute();
  const places = ranked(all, ENTRIES_SHOWN);
  const ids = places.map(({ run_id }) => run_id);
  const rows = ids.length > 0 ? await board.where("standings.run_id", "in", ids).execute() : [];
  const standingOf = await standingsFor(db, rows);
  const entries = places.flatMap(({ run_id, rank, tied }) => {
    const row = rows.find((it) => it.run_id === run_id);
    return row ? { ...standingOf(row), title: row.title, project: row.project, rank, tied } : [];
  });
  return { total: all.length, entries };
}

/** The mean is over the workloads that any kernel has here, each in the newest version of its suite. */
export async function kernelBoard(
  db: Database,
  catalog: CatalogEntry[],
  machine: Machine,
): Promise<KernelBoard> {
  const key = ["workload", "suite", "suite_version", "target", "project_id"] as const;
  const newest = key
    .reduce((rows, column) => rows.orderBy(column), standingsOn(db, machine).distinctOn(key))
    .where("workload", "is not", null)
    .orderBy("sort_key", "desc")
    .orderBy("number", "desc");
  const rows = (await newest.execute()).sort((a, b) => b.number - a.number);

  const workloads = STANDARD_WORKLOADS.filter(({ name }) => catalog.some((entry) => entry.name === name)).map(
    ({ name, suite }) => {
      const all = rows.filter((row) => row.workload === name && row.suite === suite);
      const suiteVersion = Math.max(1, ...all.map((row) => row.suite_version));
      return { name, suite, suiteVersion, rows: all.filter((row) => row.suite_version === suiteVersion) };
    },
  );
  // Two projects may give their uploads one name.
  const uploaderOf = ({ target, project }: (typeof rows)[number]): string | null =>
    OWN_KERNELS.includes(target) ? null : project;
  const entrants = new Map(rows.map((row) => [`${uploaderOf(row)}/${row.target}`, row]));

  const standingOf = await standingsFor(
    db,
    workloads.flatMap(({ rows }) => rows),
  );
  const entries = [...entrants.values()].map((entrant) => {
    const project = uploaderOf(entrant);
    const standings = workloads.map(({ rows }) => {
      const row = rows.find((it) => it.target === entrant.target && uploaderOf(it) === project);
      return row ? standingOf(row) : null;
    });
    const isWhole = workloads.every(({ rows }, index) => rows.length === 0 || standings[index]);
    const present = standings.filter((standing) => standing !== null);
    const counts = present.flatMap(({ instructions }) => instructions ?? []);
    const isCounted = isWhole && counts.length > 0 && counts.length === present.length;
    const instructions = isCounted ? geometricMean(counts) : null;
    return {
      kernel: entrant.target,
      project,
      standings,
      instructions,
      isWhole: isWhole && present.length > 0,
    };
  });
  const whole = entries
    .filter(({ isWhole }) => isWhole)
    .map((entry) => ({ entry, ...geometricMean(entry.standings.filter((standing) => standing !== null)) }));
  return {
    workloads,
    entries: [
      ...ranked(whole).map(({ entry, ...overall }) => ({ ...entry, overall })),
      ...entries.filter(({ isWhole }) => !isWhole).map((entry) => ({ ...entry, overall: null })),
    ].slice(0, ENTRIES_SHOWN),
  };
}
