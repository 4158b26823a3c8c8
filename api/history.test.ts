/** What history holds, whatever order the commits arrive in and however they are paired. */
import { expect, test } from "vitest";
import type { NewBuild, NewRun } from "../core/api.ts";
import type { Result } from "../core/result.ts";
import { finishedRun, HELLO, httpResult, take } from "./test/jobs.ts";
import { type Stack, shareServers, startStack } from "./test/stack.ts";

shareServers();

const NOON = "2020-01-01T12:00:00Z";
const LOSS = httpResult({ unikernel: 50, base: 100 });

/** Commits are named `aaaa`, `bbbb` and so on, by their letters. */
function at(letter: string, ancestors: string, committedAt = NOON, branch = "main"): NewBuild {
  const lineage = { committedAt, ancestors: [...ancestors].map((it) => it.repeat(4)) };
  return { ...HELLO, revision: { commit: letter.repeat(4), branch }, lineage };
}

const measure = (stack: Stack, request: NewRun, rate = 100) =>
  finishedRun(stack, request, httpResult({ unikernel: rate, linux: 100 }));

async function headlines({ client: { history } }: Stack) {
  const series = (await history.listSeries()).filter(({ headline }) => headline);
  return Promise.all(
    series.map(async (it) => ({ ...it, points: (await history.listPoints({ series: it.id })).items })),
  );
}

test("points, the badge and the boards go by commit, and not by when it was submitted or measured", async () => {
  const stack = await startStack();
  const { client } = stack;
  // Three share a second, one has a clock that is behind, and each knows only its parent, as in a shallow clone.
  const newest = await measure(stack, { build: at("e", "d", "2019-01-01T00:00:00Z") }, 500);
  for (const [letter, parent] of ["dc", "ba", "cb"])
    await measure(stack, { build: at(String(letter), String(parent)) });
  const oldest = await measure(stack, { build: at("a", "", "2018-01-01T00:00:00+02:00") });
  const again = await measure(stack, { build: oldest.build.id });
  await measure(stack, { build: { ...HELLO, repeats: oldest.build.id } });

  const [series] = await headlines(stack);
  expect(series?.points.map(({ commit }) => commit?.[0]).join("")).toBe("edcbaaa");
  const query = { series: String(series?.id), limit: 3 };
  const cursor = String((await client.history.listPoints(query)).next);
  expect((await client.history.listPoints({ ...query, cursor })).items).toEqual(series?.points.slice(3, 6));
  const inGrafana = await stack.sql(
    "select commit from grafana.measurements where headline order by time desc",
  );
  expect(inGrafana.map(({ commit }) => commit[0]).join("")).toBe("edcbaaa");

  for (const { id } of [newest, again]) await client.publishRun(id, { listed: true });
  expect(await (await fetch(client.projects.badgeUrl("default"))).text()).toContain("5.0× Linux");
  const [board] = (await client.published.listBoards()).applications;
  expect(board && (await client.published.getApplicationBoard(board)).entries).toMatchObject([
    { speedup: expect.closeTo(5) },
  ]);

  const find = async (commits: string[], branch?: object) =>
    (await client.history.findBase({ name: "hello", commits, branch: branch && { name: "main", ...branch } }))
      .build?.revision.commit;
  await client.cancelBuild((await client.createBuild(at("f", "e"))).id);
  expect(await find(["9999", "cccc", "dddd"])).toBe("cccc");
  expect(await find(["ffff"]), "through a commit whose build came to nothing").toBe("eeee");
  expect(await find([], { before: "cccc" })).toBe("bbbb");
  expect(await find(["9999"])).toBeUndefined();
});

test("each set of conditions has a series, and a base of its own", async () => {
  const stack = await startStack();
  const build = at("a", "");
  const fast = await measure(stack, { build: { ...build, secretEnv: { MODE: "fast" } } });
  await measure(stack, { build: { ...build, secretEnv: { MODE: "slow" } } });
  const { id } = (await measure(stack, { build, settings: { connections: 1 } })).build;
  for (const settings of [
    { connections: 1, pairs: 20, path: "/", method: "GET" as const },
    { connections: 64 },
  ])
    await measure(stack, { build: id, settings });
  await measure(stack, { build: id, settings: { body: "x".repeat(100_000) } });

  expect(await headlines(stack)).toMatchObject([
    { conditions: { body: expect.stringMatching(/^x{200}… #\w{12}$/) } },
    { conditions: { connections: 64 }, points: { length: 1 } },
    { conditions: { connections: 1 }, points: { length: 2 } },
    { conditions: { secretEnv: {} } },
    { conditions: { secretEnv: fast.build.secretFingerprints } },
  ]);
  const find = (MODE: string) =>
    stack.client.history.findBase({ name: "hello", commits: ["aaaa"], secretEnv: { MODE } });
  expect(await find("fast")).toMatchObject({ build: { id: fast.build.id }, differences: [] });
  expect(await find("new")).toMatchObject({ differences: ["secretEnv"] });
});

test("only a loss against an earlier build of the same program is a regression", async () => {
  const stack = await startStack();
  const buildOf = async (build: NewBuild) => (await measure(stack, { build })).build.id;
  const [older, newer] = [await buildOf(at("a", "")), await buildOf(at("c", "a", "2020-03-01T00:00:00Z"))];
  const unmerged = await buildOf(at("b", "a", "2020-02-01T00:00:00Z", "topic"));
  const cases: [why: string, build: NewRun["build"], base: string, isRegression: boolean][] = [
    ["an ancestor", newer, older, true],
    ["an ancestor on another branch", unmerged, older, true],
    ["a descendant", older, newer, false],
    ["itself", newer, newer, false],
    ["a branch that is not merged", newer, unmerged, false],
    ["that branch, when the build is made again", { ...HELLO, repeats: newer }, unmerged, false],
    ["another program", newer, await buildOf({ ...at("a", ""), name: "other" }), false],
    ["other arguments", newer, await buildOf({ ...at("a", ""), settings: { args: ["--less"] } }), false],
  ];
  for (const [why, build, base, regression] of cases) {
    const { id } = await finishedRun(stack, { build, base }, LOSS);
    const rows = await stack.sql("select regression from grafana.measurements where headline and run = $1", [
      id,
    ]);
    expect(rows, why).toEqual([{ regression }]);
  }

  const details = { variant: "full", kernelBytes: 1, rootBytes: 1, command: [], contents: [], cached: false };
  const { id, base } = await stack.client.createRun({ build: newer, base: older });
  const building = await take((await stack.enrol("build")).api, String(base?.id));
  await building.sendImage(import.meta.filename);
  await building.report({ outcome: "built", runDefaults: {} });
  for (const [build, kernelVersion] of [
    [newer, "old"],
    [base?.id, "new"],
  ])
    await stack.sql("update builds set details = $2 where id = $1", [build, { ...details, kernelVersion }]);
  await (await take((await stack.enrol("run")).api, id)).report({ outcome: "measured", result: LOSS });
  expect(
    await stack.sql("select bool_or(regression) from points where run_id = $1", [id]),
    "another kernel",
  ).toEqual([{ bool_or: false }]);
});

test("figures that the samples do not support are neither charted nor ranked", async () => {
  const stack = await startStack();
  const result = httpResult({ unikernel: 200, linux: 100 });
  const hindered = (target: string, bound: "lower" | "upper"): Result => ({
    ...result,
    metrics: result.metrics.slice(0, 1).map((metric) => ({
      ...metric,
      hindered: { [target]: "generator" },
      comparisons: metric.comparisons.map((it) => ({ ...it, bound })),
    })),
  });
  const { id } = await finishedRun(stack, { build: HELLO }, hindered("unikernel", "lower"));
  expect(await headlines(stack)).toEqual([]);
  await expect(stack.client.publishRun(id, { listed: true })).rejects.toThrow(/saturated/);

  await finishedRun(stack, { build: HELLO }, hindered("linux", "upper"));
  const [series] = await headlines(stack);
  expect(series?.points).toMatchObject([{ comparison: { bound: "upper" } }]);
  const csv = await stack.fetch(stack.client.history.pointsUrl({ series: String(series?.id) }, "csv"));
  expect(await csv.text()).toMatch(/,linux,,,2\.04,/);
});
