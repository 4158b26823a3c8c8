/** Reading the page of a run that real guests have made. */
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect } from "vitest";
import { Result } from "../../core/result.ts";
import { formatMedian, metricLabel, summarize } from "../../core/summary.ts";
import { barHeights, type Dashboard, expectText, WAIT_MS, waitForEnd } from "./browser.ts";

export const BENCHMARK_MS = 600_000;

export async function download({ page, scratch }: Dashboard, link: string): Promise<Buffer> {
  const [file] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("link", { name: link }).click(),
  ]);
  const path = join(scratch, file.suggestedFilename());
  await file.saveAs(path);
  return readFile(path);
}

/** Waits for the verdict, and checks the page against the result that it offers for download. */
export async function readReport(dashboard: Dashboard, id: string): Promise<Result> {
  const { page } = dashboard;
  const sentence = await waitForEnd(page, BENCHMARK_MS);
  expect((await (await page.request.get(`/api/v1/runs/${id}`)).json()).error).toBeNull();
  const result = Result.parse(JSON.parse(String(await download(dashboard, "Download JSON"))));
  expect(sentence).toBe(summarize(result));
  expect(sentence).toContain("Linux");
  expect(result.metrics.flatMap((metric) => metric.comparisons)[0]?.baseline).toBe("linux");
  for (const metric of result.metrics.filter(({ detail }) => !detail)) {
    const card = page.getByRole("region", { name: metricLabel(metric), exact: true });
    for (const target of ["unikernel", "linux"]) {
      await expectText(card, formatMedian(metric, target));
      const bars = expect.poll(() => barHeights(card, target), { timeout: WAIT_MS });
      await bars.toHaveLength(metric.samples[target]?.length ?? Number.NaN);
    }
  }
  const emulated = await page.getByText("Measured under emulation").isVisible();
  expect(emulated).toBe(result.environment.accelerator === "tcg");
  return result;
}
