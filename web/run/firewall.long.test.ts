/** From an uploaded ruleset to the chart, with a real browser, service and guests. No figure is held to a goal. */
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { RULE_COUNTS, RULE_KINDS } from "../../core/router/curves.ts";
import {
  dropFiles,
  expectText,
  openHome,
  setUpDashboard,
  startRun,
  WAIT_MS,
  waitForEnd,
} from "../test/browser.ts";
import { review } from "../test/review.ts";

const BENCHMARK_MS = 1_800_000;
const dashboard = setUpDashboard();

async function drop(rule: string): Promise<void> {
  const path = join(dashboard.scratch, "saved-rules");
  await writeFile(path, `*filter\n:FORWARD DROP [0:0]\n${rule}\nCOMMIT\n`);
  await openHome(dashboard.page);
  await dropFiles(dashboard.page.getByText(/^Drop /), [path]);
}

test("a rule that cannot be kept fails the build with its line", async () => {
  await drop("-A FORWARD -j NFQUEUE");
  await startRun(dashboard.page);
  await waitForEnd(dashboard.page);
  await expectText(dashboard.page.getByRole("main"), 'Line 3 of the rules: "-j NFQUEUE" is not supported');
});

test("an uploaded ruleset becomes a router, whose throughput is charted against rules", {
  timeout: BENCHMARK_MS,
}, async () => {
  const { page, service } = dashboard;
  await drop("-A FORWARD -i eth0 -j ACCEPT");
  await page.locator("summary", { hasText: "Settings" }).first().click();
  await page.getByLabel("Pairs").fill("6");
  await page.locator("summary", { hasText: "Targets" }).click();
  await page.getByRole("checkbox", { name: /^ipset/ }).check();
  await page.getByRole("checkbox", { name: /^Linux:/ }).uncheck();
  const id = await startRun(page);
  const sentence = await waitForEnd(page, BENCHMARK_MS);
  expect((await service.client.getRun(id)).error).toBeNull();
  expect(sentence).toContain("ipset");
  for (const kind of Object.values(RULE_KINDS)) {
    const lines = page
      .getByRole("img", { name: `Throughput against rules by ${kind}` })
      .locator('path[fill="none"][stroke^="var(--target-"]');
    const pointCounts = async () =>
      Promise.all(
        (await lines.all()).map(async (line) => (await line.getAttribute("d"))?.match(/[ML]/g)?.length),
      );
    await expect.poll(pointCounts, { timeout: WAIT_MS }).toEqual([RULE_COUNTS.length, RULE_COUNTS.length]);
  }
  await review(page, "run-firewall");
});
