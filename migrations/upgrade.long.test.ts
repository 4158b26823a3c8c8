/** A release's data in today's pages, and its builds and secret in today's guests. */
import { rmSync } from "node:fs";
import { afterAll, expect, test } from "vitest";
import { openSession } from "../api/test/callers.ts";
import { Client } from "../client/index.ts";
import { button, expectText, setUpDashboard, strangerBeside } from "../web/test/browser.ts";
import { buildSleeper } from "../web/test/programs.ts";
import { review } from "../web/test/review.ts";
import { restoreRelease } from "./test/release.ts";

const old = restoreRelease();
afterAll(() => rmSync(old.home, { recursive: true }));
const dashboard = setUpDashboard({ home: old.home, unclaimed: true });

const owner = (): Client => new Client(dashboard.service.url, { token: old.tokens.owner, project: "shop" });

async function signIn() {
  const { page, service } = dashboard;
  const [name = "", value = ""] = (await openSession(service.url, old.owner)).split("=");
  await page.context().addCookies([{ name, value, url: service.url }]);
  // A run's page makes its project the chosen one.
  await page.goto(`/runs/${old.runs.slower}`);
  const main = page.getByRole("main");
  await expectText(main, /app at 2222bbbb.*slower.*app at 1111aaaa/);
  return { page, main };
}

test("its published pages open for a stranger", async () => {
  await dashboard.page.goto("/boards");
  const page = await strangerBeside(dashboard.page);
  for (const id of [old.runs.first, old.runs.slower]) {
    const { publication } = await owner().getRun(id);
    await page.goto(`/shared/${publication?.slug}`);
    await expectText(page.getByRole("main"), new RegExp(`${publication?.title}.*Run time`, "s"));
  }
  await page.context().close();
});

test("Trends is by commit, and Compare names what differs", async () => {
  const { page, main } = await signIn();
  await page.goto("/trends");
  await page.getByLabel("Program").selectOption({ index: 2 });
  await expectText(
    main,
    /Run time is now 62\d ms \(2222bbbb on main\), with 1 regression in its last 4 runs/,
  );
  await expectText(main, /over other at 2222bbbb.*over app at 1111aaaa/s);
  await review(page, "upgraded-trends");
  await page.goto(`/compare?a=${old.runs.oneConnection}&b=${old.runs.eightConnections}`);
  await expectText(main, /conditions differ too: connections\..*Connections\s+1\s+8/s);
  await review(page, "upgraded-compare");
});

test("its builds are measured again, the newer against the older, both with today's kernel", async () => {
  const { page } = await signIn();
  await page.goto(`/compare?a=${old.runs.first}&b=${old.runs.slower}`);
  await button(page, "Measure both in one run").click();
  await page.waitForURL(/\/runs\//);
  const run = await owner().waitForRun(String(page.url().split("/").at(-1)));
  expect(run).toMatchObject({
    state: "succeeded",
    build: { revision: { commit: "2222bbbb" } },
    base: { revision: { commit: "1111aaaa" }, details: { kernelVersion: run.build.details?.kernelVersion } },
  });
}, 400_000);

test("its secret reaches a new program", async () => {
  const { service, scratch } = dashboard;
  const flags = "--project shop --suite run --pairs 6 --targets unikernel --json".split(" ");
  const { stdout, stderr } = await service.unikiln(["submit", await buildSleeper(scratch, 10), ...flags], {
    UNIKILN_TOKEN: old.tokens.owner,
  });
  expect(stdout, stderr).toContain(`${old.secret.value.length} characters: [secret]`);
}, 400_000);
