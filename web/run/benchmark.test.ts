/** The whole way through: a real browser, service, builder, runner and guests. No figure is held to a goal. */
import { expect, test } from "vitest";
import { summarize } from "../../core/summary.ts";
import { expectText, runId, setUpDashboard } from "../test/browser.ts";
import { BENCHMARK_MS, readReport } from "../test/report.ts";
import { review } from "../test/review.ts";

const dashboard = setUpDashboard();

test(
  "a catalog entry, started from the keyboard, shows its raw data and enters the history",
  async () => {
    const { page } = dashboard;
    await page.goto("/");
    await page.getByRole("radio", { name: /^hello/ }).press("Space");
    await page.keyboard.press("Tab");
    await page.keyboard.press("Tab");
    await expectText(page.locator(":focus"), "Build and benchmark");
    await page.keyboard.press("Enter");
    await page.waitForURL(/\/runs\//);

    const result = await readReport(dashboard, runId(page));
    expect(result.suite).toBe("run");
    const { build } = await (await page.request.get(`/api/v1/runs/${runId(page)}`)).json();
    expect(build.details.kernelVersion).toBe(result.environment.versions.kernel);
    await page.getByText("Every sample").click();
    await page.getByRole("rowheader", { name: "8 · Linux" }).waitFor();
    await page.getByText("Commands and output").click();
    await page.getByLabel("Sample", { exact: true }).selectOption({ label: "Pair 1 · Linux" });
    await expectText(page.getByRole("region", { name: "Commands" }), "qemu-system-x86_64");
    await expectText(page.getByRole("region", { name: "Console" }), /hello/i);
    await review(page, "run-raw-data");

    await page.getByRole("link", { name: "History" }).click();
    await expectText(page.getByRole("listitem").filter({ hasText: "hello" }), summarize(result));
    await review(page, "history");
  },
  BENCHMARK_MS,
);
