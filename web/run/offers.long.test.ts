/** A newcomer finds restores, volumes and the SBOM by what the pages offer, with a real service and guests. */
import type { Locator } from "playwright-core";
import { expect, test } from "vitest";
import { Sbom } from "../../core/sbom.ts";
import { button, expectText, openHome, setUpDashboard, startRun, waitForEnd } from "../test/browser.ts";
import { BENCHMARK_MS, download } from "../test/report.ts";
import { EVERY_VIEW, review, tabThrough } from "../test/review.ts";

const dashboard = setUpDashboard();

const press = (control: Locator) => control.press("Enter");

test("the form offers a volume and a restore, and the run leads to its image's facts and packages", {
  timeout: 2 * BENCHMARK_MS,
}, async () => {
  const { page, service } = dashboard;
  const [main, focused] = [page.getByRole("main"), page.locator(":focus")];
  await openHome(page);
  await page.getByRole("radio", { name: /^go-http/ }).check();
  await press(button(page, "Keep its data on a volume"));
  expect(await focused.inputValue()).toBe("/data");
  await press(button(page, "Time a restore from a snapshot"));
  await press(button(page, "Count instructions: program and kernel"));
  expect(await page.getByLabel("Suite").inputValue()).toBe("");
  await press(button(page, "Time a restore from a snapshot"));
  expect(await focused.inputValue()).toBe("restore");
  await page.getByText("Targets, databases and profile").click();
  await page.getByLabel("Linux: Debian's cloud kernel").uncheck();
  await page.getByLabel("Pairs").fill("6");
  await review(page, "offers-form", EVERY_VIEW);

  const id = await startRun(page);
  await waitForEnd(page, BENCHMARK_MS);
  const { error, result, build } = await service.client.getRun(id);
  expect([error, result?.suite]).toEqual([null, "restore"]);
  await page.getByRole("region", { name: "Time from launch to first answer, restored" }).waitFor();
  await expectText(
    main,
    /unikiln run go-http\.img -p 8080:\d+ -v go-http-data:\/data.*unikiln snapshot go-http\.img.*Volume\s+\/data/s,
  );
  expect(await main.getByRole("link", { name: /restore|volume|Count instructions/ }).count()).toBe(0);
  await review(page, "offers-run", EVERY_VIEW);
  await tabThrough(page, "a restore");

  await press(page.getByRole("link", { name: "Packages (SBOM)" }));
  await expectText(main, /hold \d+ known packages?, and its kernel is built with \d+ Rust crates/);
  await expectText(main, new RegExp(`Kernel\\s+network, version ${build.details?.kernelVersion}\\s+Command`));
  await press(page.getByText(/^Packages \(\d+\)$/));
  await expectText(page.getByRole("region", { name: "Packages", exact: true }), /stdlib\s+\S*1\.\d+/);
  const { components } = Sbom.parse(JSON.parse(String(await download(dashboard, "Download CycloneDX"))));
  expect(components.map(({ purl }) => purl)).toContainEqual(expect.stringMatching(/^pkg:cargo\/smoltcp@/));
  await review(page, "offers-build", EVERY_VIEW);
  await tabThrough(page, "a build");
});
