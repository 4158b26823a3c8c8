/** A mix of requests and a load of the user's own, with a real browser, service and guests. */
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import {
  button,
  chooseFile,
  expectText,
  openHome,
  setUpDashboard,
  startRun,
  waitForEnd,
} from "../test/browser.ts";
import { buildShop } from "../test/programs.ts";
import { review } from "../test/review.ts";

const RUN_MS = 600_000;
vi.setConfig({ testTimeout: 900_000 });

const PROBE = join(import.meta.dirname, "../../runner/test/load-probe.sh");
const dashboard = setUpDashboard();

async function unfold(...titles: string[]) {
  for (const title of ["(optional)", "Targets, databases and profile", ...titles])
    await dashboard.page.getByText(title, { exact: true }).click();
  await dashboard.page.getByLabel("Linux: Debian's cloud kernel").uncheck();
  await dashboard.page.getByLabel("Pairs").fill("6");
  await dashboard.page.getByLabel("Measure", { exact: true }).selectOption("time");
}

test("the form starts a mix, whose requests only members see", async () => {
  const { page, service, scratch } = dashboard;
  await openHome(page);
  await chooseFile(page, "Choose a file", await buildShop(scratch));
  await unfold("Request and load", "A mix of requests");
  for (const label of ["Duration (s)", "Warm-up (s)"]) await page.getByLabel(label).fill("1");
  const typed = [
    { Path: "/items/{{random:1..100}}", Weight: "3", Name: "browse", "Expected text": "price" },
    { Path: "/orders", Body: "order-{{sequence}}", "Expected status": "201" },
  ];
  const request = (index: number) => page.getByRole("group", { name: `Request ${index + 1}` });
  for (const [index, fields] of typed.entries()) {
    await button(page, "Add a request").click();
    for (const [label, text] of Object.entries(fields)) await request(index).getByLabel(label).fill(text);
  }
  await button(page, "Build and benchmark").click();
  await expectText(request(1), "It must write each placeholder as {{seq}}");
  await review(page, "mix-form");
  await request(1).getByLabel("Body").fill("order-{{seq}}");
  const id = await startRun(page);
  await waitForEnd(page, RUN_MS);

  const { error, result } = await service.client.getRun(id);
  expect([error, result?.standard]).toEqual([null, false]);
  const rateOf = (name: string) =>
    Number(result?.metrics.find((it) => it.name === name)?.samples.unikernel?.[0]);
  expect(rateOf("request_1_per_second") / rateOf("requests_per_second")).toBeCloseTo(0.75, 1);
  await expectText(
    page.getByRole("region", { name: "Each request" }),
    /\(browse\) is GET \/items.*75%.*POST \/orders/s,
  );
  await review(page, "mix-result");

  const { slug } = await service.client.publishRun(id, { showSettings: true });
  const shared = JSON.stringify(await service.client.published.getRun(slug));
  expect(shared).toContain("request_2_latency_p99");
  expect(shared).not.toMatch(/items|order|browse|price/);
  await page.getByRole("link", { name: "Change settings" }).click();
  expect(await request(1).getByLabel("Body").inputValue()).toBe("order-{{seq}}");
});

test("the form starts a load of the user's own, from a script", async () => {
  const { page, service } = dashboard;
  await openHome(page);
  await page.getByRole("radio", { name: /^redis/ }).check();
  await unfold("A load of your own");
  await page.getByLabel("Load command").fill(`./load-probe.sh ${service.home}`);
  await page.getByLabel("Metrics").fill("guest=^guest=(\\d)\nfile=^file=(\\d)");
  await button(page, "Build and benchmark").click();
  await expectText(page.locator("form"), "Choose the files among which it runs");
  await chooseFile(page, "Choose its files", PROBE);
  await review(page, "load-form");
  const id = await startRun(page);
  await waitForEnd(page, RUN_MS);

  const { error, result } = await service.client.getRun(id);
  expect(error).toBeNull();
  expect(result?.metrics.slice(0, 2).map(({ samples }) => samples.unikernel)).toEqual([
    Array(6).fill(1),
    Array(6).fill(0),
  ]);
  await review(page, "load-result");
  await expect(service.client.publishRun(id, { listed: true })).rejects.toThrow(
    /cannot enter the leaderboards/,
  );
});

test("submit uploads the script that the command starts with, and refuses a command that names none", async () => {
  const submit = (command: string) =>
    dashboard.service.unikiln([
      ..."submit catalog:redis --pairs 6 --targets unikernel --json".split(" "),
      ...["--load", command, "--metric", "guest=guest=(\\d)"],
    ]);
  const { exitCode, stdout, stderr } = await submit(`${PROBE} $UNIKILN_PORT`);
  expect(exitCode, stderr).toBe(0);
  expect(JSON.parse(stdout).metrics[0].samples).toEqual({ unikernel: Array(6).fill(1) });
  expect((await submit("redis-benchmark")).stderr).toContain("give --load-from");
});
