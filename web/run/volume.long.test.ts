/** A benchmark on a volume, with a real browser, service and guests. */
import { expect, test } from "vitest";
import { Result } from "../../core/result.ts";
import { program } from "../../runner/test/fixtures.ts";
import { button, chooseFile, openHome, setUpDashboard, startRun, waitForEnd } from "../test/browser.ts";
import { BENCHMARK_MS, download } from "../test/report.ts";

const dashboard = setUpDashboard();

test("the form gives each sample of both targets a fresh volume", { timeout: 900_000 }, async () => {
  const { page } = dashboard;
  await openHome(page);
  await chooseFile(page, "Choose a file", program("notes"));
  await button(page, "Keep its data on a volume").click();
  await page.getByLabel("Arguments").fill("/data/notes.txt");
  await page.getByLabel("Pairs").fill("6");
  await page.getByLabel("Measure", { exact: true }).selectOption("time");
  await startRun(page);
  await waitForEnd(page, BENCHMARK_MS);

  const { raw } = Result.parse(JSON.parse(String(await download(dashboard, "Download JSON"))));
  expect(raw).toHaveLength(12);
  for (const { commands, console } of raw) {
    expect(commands.flat().join(" ")).toContain('unikiln.volume="/dev/vdb:/data"');
    // The program prints what an earlier run of it has left there.
    expect(console).not.toMatch(/^by \d+$/m);
  }
});
