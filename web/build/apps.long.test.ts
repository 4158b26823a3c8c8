// A team's own Dockerfile, as it is, goes from a zipped folder on the home page to a verdict.

import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { zipSync } from "fflate";
import { afterAll, expect, test, vi } from "vitest";
import { prepareExpress, prepareFastApi, prepareGo } from "../../builder/test/apps.ts";
import { LOGIN, startRegistry } from "../../builder/test/containers.ts";
import { awaitAnswer, withGuest } from "../../runner/index.ts";
import {
  alert,
  chooseFile,
  expectText,
  openHome,
  setUpDashboard,
  startRun,
  waitForEnd,
} from "../test/browser.ts";
import { review } from "../test/review.ts";

const DEADLINE_MS = 1_800_000;
vi.setConfig({ testTimeout: DEADLINE_MS });

const hub = await startRegistry();
const team = await startRegistry({ isPrivate: true });
afterAll(() => Promise.all([hub.stop(), team.stop()]));
const dashboard = setUpDashboard({
  env: { UNIKILN_BUILD_MIRROR: hub.host, UNIKILN_BUILD_ALLOW: `${hub.host},${team.host}` },
});

/** As a file manager does it: the archive holds the folder itself. */
function zip(folder: string): string {
  const files = readdirSync(folder, { recursive: true, encoding: "utf8" })
    .filter((path) => statSync(join(folder, path)).isFile())
    .map((path) => [`${basename(folder)}/${path}`, readFileSync(join(folder, path))]);
  writeFileSync(`${folder}.zip`, zipSync(Object.fromEntries(files)));
  return `${folder}.zip`;
}

async function submit(archive: string): Promise<string> {
  const { page } = dashboard;
  await openHome(page);
  await chooseFile(page, "Choose a file", archive);
  // Emulated on a busy machine, Python may take longer to start than the usual limit.
  await page.getByText("Settings (optional)").click();
  await page.getByLabel("Timeout (s)").fill("300");
  await page.getByLabel("Pairs").fill("6");
  await page.getByLabel("Measure", { exact: true }).selectOption("time");
  return startRun(page);
}

/** `reply` is what the app must have answered, which shows who it ran as. */
async function expectVerdict(archive: string, reply: string): Promise<void> {
  const { page, service } = dashboard;
  const id = await submit(archive);
  const headline = await waitForEnd(page, DEADLINE_MS);
  const { state, error, result, build } = await service.client.getRun(id);
  expect(state, JSON.stringify(error)).toBe("succeeded");
  await review(page, `app-${basename(archive, ".zip")}`);
  const [rate] = result?.metrics ?? [];
  expect(result?.suite).toBe("http");
  expect(result?.differences ?? []).toEqual([]);
  expect([rate?.samples.unikernel?.length, rate?.samples.linux?.length]).toEqual([6, 6]);
  // A verdict is withheld if other work on this machine held both targets back.
  if (rate?.hindered?.unikernel && rate.hindered.linux) expect(headline).toMatch(/^No verdict/);
  else expect([rate?.comparisons.length, headline]).toEqual([1, expect.stringMatching(/Linux|^No verdict/)]);

  const image = `${archive}.img`;
  const download = await service.fetch(service.client.imageUrl(build.id));
  writeFileSync(image, Buffer.from(await download.arrayBuffer()));
  const { body } = await withGuest({ image }, (guest) =>
    awaitAnswer(guest, { port: result?.port ?? 0, path: "/" }, 240),
  );
  expect(String(body)).toBe(reply);
}

test("FastAPI with SQLite", async () => {
  await expectVerdict(zip(await prepareFastApi(hub)), '{"uid":10001,"notes":1}');
});

test("Express, from a base image that is behind a login", async () => {
  const { page, service } = dashboard;
  const archive = zip(await prepareExpress(team));
  await submit(archive);
  await expectText(alert(page), /the registry refused access/, DEADLINE_MS);

  const [project] = await service.client.projects.list();
  await service.client.projects.setSecret(project.name, team.host, { use: "registry", value: LOGIN });
  await expectVerdict(archive, '{"uid":1000,"mode":"production"}');
});

test("Go", async () => {
  await expectVerdict(zip(await prepareGo(hub)), '{"uid":10001}');
});
