import { expect, test } from "vitest";
import {
  alert,
  button,
  chooseFile,
  expectText,
  heading,
  openHome,
  runId,
  setUpDashboard,
  startRun,
  waitForEnd,
} from "../test/browser.ts";
import { buildCrash } from "../test/programs.ts";
import { review } from "../test/review.ts";

const dashboard = setUpDashboard();

test("a crash shows its reason and its console, and the run's settings can be changed", async () => {
  const { page, scratch } = dashboard;
  await openHome(page);
  await chooseFile(page, "Choose a file", await buildCrash(scratch));
  await page.getByText("Settings (optional)").click();
  await page.getByLabel("Arguments").fill(`-v "<b>two words</b>"`);
  await page.getByLabel("Environment").fill("GREETING=good day");
  await chooseFile(page, "Add files", {
    name: "note.txt",
    mimeType: "text/plain",
    buffer: Buffer.from("noted"),
  });
  await page.getByLabel("Where note.txt goes").fill("/etc/note.txt");
  await startRun(page);

  const guestConsole = page.getByRole("region", { name: "Console" });
  expect(await waitForEnd(page)).toBe("This run failed");
  await expectText(alert(page), /SIGSEGV.*program_crashed/s);
  await expectText(
    guestConsole,
    "argument [-v]\nargument [<b>two words</b>]\nvariable [good day]\nfile [noted]",
  );
  await review(page, "run-crashed");

  await page.getByRole("link", { name: "Change settings" }).click();
  await page.getByLabel("Arguments").fill("again");
  await review(page, "change-settings");
  await startRun(page);
  expect(await waitForEnd(page)).toBe("This run failed");
  await expectText(guestConsole, "argument [again]\nvariable [good day]\nfile [noted]");
});

test("a run can be cancelled, and run again", async () => {
  const { page, service } = dashboard;
  await openHome(page);
  await page.getByRole("radio", { name: /^hello/ }).check();
  await page.getByText("Settings (optional)").click();
  await page.getByLabel("Suite").selectOption("boot");
  await page.getByLabel("Measure", { exact: true }).selectOption("time");
  await page.getByLabel("Pairs").fill("100");
  const first = await startRun(page);
  await expectText(page.getByRole("status"), /of 200 samples taken/);
  await button(page, "Cancel").click();
  expect(await waitForEnd(page)).toBe("This run was cancelled");
  await review(page, "run-cancelled");

  await button(page, "Run again").click();
  await expectText(heading(page), "Benchmark in progress");
  await button(page, "Cancel").click();
  expect(await waitForEnd(page)).toBe("This run was cancelled");
  const { build } = await service.client.getRun(first);
  expect(runId(page)).not.toBe(first);
  expect(await service.client.getRun(runId(page))).toMatchObject({
    state: "cancelled",
    build: { id: build.id },
    settings: { suite: "boot", pairs: 100 },
  });

  await openHome(page);
  await expectText(page.getByRole("list", { name: "Runs" }), "Cancelled before it had a result.");
  await review(page, "home-recent");
});
