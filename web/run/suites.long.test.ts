/** The suites' settings and charts, with a real browser, service and guests. */
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { buildImage } from "../../builder/index.ts";
import { formatPoint } from "../../core/summary.ts";
import { chooseFile, expectText, openHome, setUpDashboard, startRun, waitForEnd } from "../test/browser.ts";
import { review } from "../test/review.ts";

const RUN_MS = 600_000;
vi.setConfig({ testTimeout: 900_000 });

const dashboard = setUpDashboard();
const region = (name: string) => dashboard.page.getByRole("region", { name, exact: true });

test("the form starts a run at a fixed rate, with an uploaded kernel and a profile", async () => {
  const { page, service, scratch } = dashboard;
  const { path } = await buildImage({ input: { catalog: "go-http" }, output: join(scratch, "other.img") });
  await openHome(page);
  await page.getByRole("radio", { name: /^go-http/ }).check();
  for (const fold of ["(optional)", "Request and load", "Targets, databases and profile"])
    await page.getByText(fold, { exact: true }).click();
  const typed = {
    Pairs: "6",
    "Fixed rate (requests/s)": "50",
    "Duration (s)": "1",
    "Warm-up (s)": "2",
    Connections: "2",
    Headers: "Accept: */*",
    System: "other",
  };
  for (const [label, text] of Object.entries(typed)) await page.getByLabel(label, { exact: true }).fill(text);
  await page.getByLabel("Linux: Debian's cloud kernel").uncheck();
  await page.getByLabel("Profile the unikernel").check();
  await chooseFile(page, "Choose its kernel", path);
  await review(page, "load-settings");
  const id = await startRun(page);
  await expectText(page.getByRole("status"), /about \d+ (s|min) left/, RUN_MS);
  await waitForEnd(page, RUN_MS);

  const { error, result, settings } = await service.client.getRun(id);
  expect(error).toBeNull();
  expect(settings).toMatchObject({ rate: 50, warmUpSeconds: 2, headers: { Accept: "*/*" } });
  expect(result).toMatchObject({ targets: ["unikernel", "other"], foreign: "other", standard: false });
  expect(result?.metrics[0]).toMatchObject({ name: "latency_p99", comparisons: [{ baseline: "other" }] });
  await region("Latency by percentile")
    .locator('path[stroke="var(--target-other)"]')
    .first()
    .waitFor({ state: "attached" });
  await expectText(region("Shares of a boot"), /Unikernel/);
  await expectText(region("Flame graph of Unikernel"), /kernel: idle/);
  await review(page, "fixed-rate");
});

test("a sweep has a line for each form, and shows where one failed", async () => {
  const { page, service } = dashboard;
  const sweep = {
    forms: ["epoll", "iterative", "absent"],
    levels: [5, 20],
    connections: 5,
    durationSeconds: 1,
  };
  const { id } = await service.client.createRun({
    build: { input: { catalog: "guestbook" } },
    settings: { suite: "concurrency", targets: ["unikernel"], pairs: 6, ...sweep },
  });
  for await (const _ of service.client.watchRun(id));
  await page.goto(`/runs/${id}`);
  const { error, result } = await service.client.getRun(id);
  expect(error).toBeNull();
  expect(result?.sweep?.map((curve) => formatPoint(curve, 5) === "failed")).toEqual([
    false,
    false,
    false,
    true,
    true,
  ]);
  for (const curve of result?.sweep ?? [])
    await expectText(region("Rates by connections"), formatPoint(curve, 5));
  await region("Rate against connections")
    .locator('path[stroke="var(--form-1)"]')
    .first()
    .waitFor({ state: "attached" });
  await review(page, "sweep");
});
