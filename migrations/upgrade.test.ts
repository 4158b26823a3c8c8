/** What a release really stored opens whole in today's service. test/record.mjs says how the data was made. */
import { createHash } from "node:crypto";
import { rmSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { openSession, withToken } from "../api/test/callers.ts";
import { startService, type TestService } from "../cli/test/service.ts";
import { Client } from "../client/index.ts";
import { Run } from "../core/api.ts";
import { Result } from "../core/result.ts";
import { restoreRelease } from "./test/release.ts";

let old: ReturnType<typeof restoreRelease>;
let service: TestService;
let owner: ReturnType<typeof withToken>;

beforeAll(async () => {
  old = restoreRelease();
  service = await startService({ home: old.home, unclaimed: true });
  owner = withToken(service.url, old.tokens.owner);
  owner.client.switchTo("shop");
});

afterAll(async () => {
  await service?.stop();
  rmSync(old.home, { recursive: true });
});

test("every project, member, build, run, result and log is as the release gave it", async () => {
  for (const [path, expected] of Object.entries(old.replies)) {
    const response = await owner.fetch(`${service.url}/api/v1${path}`);
    if (typeof expected === "string") expect(await response.text(), path).toBe(expected);
    else expect(await response.json(), path).toMatchObject(expected);
  }
  for (const id of Object.values(old.runs)) {
    const { build } = Run.parse(await owner.client.getRun(id));
    Result.parse(await owner.client.getResult(id));
    const image = await (await owner.fetch(owner.client.imageUrl(build.id))).arrayBuffer();
    expect(createHash("sha256").update(Buffer.from(image)).digest("hex")).toBe(build.image?.sha256);
  }
});

test("passwords and tokens have the rights that they had", async () => {
  expect(await openSession(service.url, old.owner)).not.toBe("");
  const viewer = new Client(service.url, { token: old.tokens.viewer, project: "shop" });
  expect((await viewer.listRuns()).items).toHaveLength(7);
  await expect(viewer.deleteRun(old.runs.first)).rejects.toMatchObject({ code: "forbidden" });
  await expect(withToken(service.url, old.tokens.revoked).client.listRuns()).rejects.toThrow(/revoked/);
});

test("published runs, the boards and the badge still show", async () => {
  const { published } = new Client(service.url);
  for (const id of [old.runs.first, old.runs.slower]) {
    const { publication, result } = await owner.client.getRun(id);
    const shared = await published.getRun(String(publication?.slug));
    expect(shared).toMatchObject({ title: publication?.title, result: { metrics: result?.metrics } });
  }
  const [board] = (await published.listBoards()).applications;
  expect(board && (await published.getApplicationBoard(board)).entries).toMatchObject([
    { title: "app", rank: 1 },
  ]);
  expect(await (await fetch(owner.client.projects.badgeUrl("shop"))).text()).toContain("× Linux");
});

test("trends keep every point and series, now by commit and by conditions", async () => {
  const { history } = owner.client;
  const all = await Promise.all(
    (await history.listSeries()).map(async (it) => ({
      ...it,
      points: (await history.listPoints({ series: it.id })).items,
    })),
  );
  const points = all.flatMap((series) => series.points);
  const before = old.series.flatMap((series) => series.points);
  expect(points).toHaveLength(before.length);
  for (const { regression: _, ...point } of before)
    expect(points).toContainEqual(expect.objectContaining(point));
  expect(all.map(({ id }) => id)).toEqual(expect.arrayContaining(old.series.map(({ id }) => id)));

  const { first, slower, other, againstOther, firstAgain, oneConnection, eightConnections } = old.runs;
  const runs = (...ids: string[]) => ids.map((run) => ({ run, regression: run === slower }));
  expect(all.filter(({ headline }) => headline)).toMatchObject([
    { program: "server", conditions: { connections: 8 }, points: runs(eightConnections) },
    { program: "server", conditions: { connections: 1 }, points: runs(oneConnection) },
    { program: "app", points: runs(againstOther, slower, firstAgain, first) },
    { program: "other", points: runs(other) },
  ]);
  // A new run joins an old series only if the migration and the service agree on its conditions.
  for (const { conditions, points } of all)
    for (const { run } of points) expect((await owner.client.getRun(run)).conditions).toEqual(conditions);
});
