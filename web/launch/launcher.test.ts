import { readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import {
  alert,
  button,
  chooseFile,
  dropFiles,
  expectText,
  heading,
  openHome,
  setUpDashboard,
  startRun,
  waitForEnd,
} from "../test/browser.ts";
import { buildCrash } from "../test/programs.ts";
import { review } from "../test/review.ts";

const dashboard = setUpDashboard();

const file = (name: string, content: string | Buffer) => ({
  name,
  mimeType: "application/octet-stream",
  buffer: Buffer.from(content),
});

describe("before the first run", () => {
  test("the lists say that they are empty", async () => {
    const { page } = dashboard;
    await openHome(page);
    await expectText(page.getByRole("main"), "No runs yet");
    expect(await page.getByLabel("Arguments").isVisible()).toBe(false);
    await review(page, "home-empty");
    await page.getByRole("link", { name: "History" }).click();
    await page.getByRole("link", { name: "Start the first" }).waitFor();
    await review(page, "history-empty");
  });

  test("a form that cannot be read says why, and queues nothing", async () => {
    const { page, service } = dashboard;
    await openHome(page);
    await button(page, "Build and benchmark").click();
    await expectText(alert(page), "Choose a file or a catalog entry first.");

    await page.getByRole("radio", { name: /^hello/ }).check();
    await page.getByText("Settings (optional)").click();
    await page.getByLabel("Port", { exact: true }).fill("80a");
    await page.getByLabel("Environment").fill("A=1\noops");
    await chooseFile(page, "Add files", file("note.txt", "hi"));
    await page.getByLabel("Where note.txt goes").fill("etc/");
    await page.getByText("Settings (optional)").click();
    await button(page, "Build and benchmark").click();

    await expectText(page.locator("form"), /Line 2 is not NAME=VALUE.*from 1 to 65535.*whole path/s);
    expect(await page.locator(":focus").inputValue()).toBe("A=1\noops");
    await review(page, "home-invalid");
    expect((await service.client.listRuns()).items).toEqual([]);
  });

  test("a folder, several files or a file that has changed is refused", async () => {
    const { page, scratch } = dashboard;
    const [one, two] = [join(scratch, "one"), join(scratch, "two")];
    await Promise.all([writeFile(one, "1"), writeFile(two, "2")]);
    await openHome(page);
    const zone = page.getByText("Drop a Linux program here");
    await dropFiles(zone, [scratch]);
    await expectText(alert(page), "That is a folder.");
    await dropFiles(zone, [one, two]);
    await expectText(alert(page), "Drop one program.");
    await dropFiles(zone, [one]);
    await page.getByText("1 B", { exact: true }).waitFor();
    await rm(one);
    await button(page, "Build and benchmark").click();
    await expectText(alert(page), "one has changed or moved since it was chosen");
  });

  test("an upload shows its progress, and can be stopped without losing the form", async () => {
    const { page, service } = dashboard;
    await openHome(page);
    await chooseFile(page, "Choose a file", file("large", Buffer.alloc(20 * 2 ** 20)));
    const session = await page.context().newCDPSession(page);
    const slow = { offline: false, latency: 0, downloadThroughput: -1, uploadThroughput: 100_000 };
    await session.send("Network.emulateNetworkConditions", slow);
    await button(page, "Build and benchmark").click();
    await expectText(page.locator("form"), /Uploading: [\d.]+ [KM]iB of 20 MiB/);
    await review(page, "home-uploading");
    await button(page, "Stop").click();
    await button(page, "Build and benchmark").waitFor();
    expect(await page.getByText("large", { exact: true }).isVisible()).toBe(true);
    expect(await alert(page).count()).toBe(0);
    expect((await service.client.listRuns()).items).toEqual([]);
  });
});

describe("a file that is no x86-64 Linux program", () => {
  const program = async () => readFile(await buildCrash(dashboard.scratch));
  const forArm = async () => (await program()).fill(0xb7, 18, 19);

  test.each([
    ["empty", async () => "", /is empty\. Check/],
    ["truncated", async () => (await program()).subarray(0, 5000), /(cut short|truncated).*\. .*again/],
    ["arm", forArm, /ARM.*Rebuild it for x86-64 Linux/],
    ["mac", async () => Buffer.from("cffaedfe07000001", "hex"), /Mach-O.*Rebuild it/],
    ["<img src=x>.exe", async () => "MZ\x90\0", /^<img src=x>\.exe is a Windows program\. Rebuild it/],
  ])("%s is refused with the cause and the remedy", async (name, content, reason) => {
    const { page } = dashboard;
    await openHome(page);
    await chooseFile(page, "Choose a file", file(name, await content()));
    await startRun(page);
    expect(await waitForEnd(page)).toBe("No image could be built");
    await expectText(alert(page), reason);
    expect(await page.locator("img").count()).toBe(0);
    if (name === "arm") await review(page, "run-refused");
    await page.getByRole("link", { name: "Choose another file" }).click();
    await expectText(heading(page), "Change settings");
  });
});

test("the history pages through every run, newest first", async () => {
  const { page, service } = dashboard;
  const upload = await service.client.upload(new Blob([]), { name: "nothing" });
  for (let index = 0; index < 21; index++) {
    await service.client.createRun({ build: { input: { upload: upload.id }, name: `run ${index}` } });
  }
  const names = (await service.client.listRuns({ limit: 100 })).items.map((run) => run.build.name);
  const listed = page.getByRole("list", { name: "Runs" }).getByRole("link");
  await page.goto("/runs");
  await button(page, "Show older runs").click();
  await button(page, "Show older runs").waitFor({ state: "detached" });
  await listed.nth(20).waitFor();
  expect(await listed.allInnerTexts()).toEqual(names);
  expect(names[0]).toBe("run 20");
});
