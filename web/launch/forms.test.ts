/** The launch form loses nothing, sends nothing that would be refused, and fits the first screen. */
import { readdirSync } from "node:fs";
import type { Page } from "playwright-core";
import { expect, test } from "vitest";
import { HELLO } from "../../api/test/jobs.ts";
import { ADMIN } from "../../cli/test/service.ts";
import { catalogDir } from "../../host/paths.ts";
import {
  alert,
  button,
  chooseFile,
  expectText,
  heading,
  openHome,
  settled,
  signIn,
  startRun,
} from "../test/browser.ts";
import { failedBuild, setUpSeeded } from "../test/seeded.ts";

const start = setUpSeeded();
const PROGRAM = { name: "program", mimeType: "application/octet-stream", buffer: Buffer.from("bytes") };
const focusedLabel = (page: Page) =>
  page.evaluate(() => (document.activeElement as HTMLInputElement).labels?.[0]?.textContent);

test("the drop zone, the whole catalog and the button fit one screen, on a laptop and on a phone", async () => {
  const { page } = await start({
    catalog: readdirSync(catalogDir).map((name) => ({ name, description: name })),
  });
  await openHome(page);
  for (const screen of [
    { width: 1366, height: 657 },
    { width: 390, height: 664 },
  ]) {
    await page.setViewportSize(screen);
    const launch = await button(page, "Build and benchmark").boundingBox();
    const last = await page.getByRole("radio").last().boundingBox();
    expect(launch.y + launch.height).toBeLessThanOrEqual(screen.height);
    expect(last.y + last.height).toBeLessThanOrEqual(launch.y);
  }
});

test("every field is checked before the upload, and a second try uploads nothing again", async () => {
  const { page, client, stack } = await start({ limits: { memoryMib: 256, unfinishedJobs: 2 } });
  const blocker = await client.createRun({ build: HELLO });
  await openHome(page);
  await chooseFile(page, "Choose a file", PROGRAM);
  for (const fold of ["(optional)", "Image", "A load of your own"])
    await page.getByText(fold, { exact: true }).click();
  for (const [label, typed, problem] of [
    ["Build ARGs", "VERSION 1.2", "Line 1 is not NAME=VALUE"],
    ["Keep too", "etc", "Each item must be an absolute path"],
    ["Working folder", `/${"a".repeat(5000)}`, "It must be at most 4095 bytes"],
    ["Memory (MiB)", "1GiB", "at most 256 MiB"],
  ]) {
    await page.getByLabel(label).fill(typed);
    await button(page, "Build and benchmark").click();
    await settled(() => focusedLabel(page)).toBe(label);
    await expectText(page.locator("form"), problem);
    await page.getByLabel(label).fill("");
  }

  await page.getByLabel("The server speaks only UDP").check();
  await page.getByText("(optional)").click();
  await button(page, "Build and benchmark").click();
  await expectText(page.locator("p:focus"), "Give one, under “Load command”");
  await page.getByLabel("The server speaks only UDP").uncheck();
  expect(await stack.sql("select from uploads")).toHaveLength(0);

  await button(page, "Build and benchmark").click();
  await expectText(alert(page), "2 unfinished builds and runs");
  await client.cancelRun(blocker.id);
  await startRun(page);
  expect(await stack.sql("select from uploads")).toHaveLength(1);
});

test("a pasted Dockerfile that fails is shown and edited in its own project, and emptying the box loses no file", async () => {
  const { page, client, stack } = await start();
  const upload = await client.upload(new Blob(["FROM scratch\nCOPY app /"]), { name: "Dockerfile" });
  const message = 'Dockerfile failed. Set "target" to a name that follows AS in the Dockerfile.';
  const { id } = await failedBuild(
    stack,
    { build: { input: { upload: upload.id } }, settings: { threshold: 2 } },
    { code: "build_failed", message },
  );
  await page.goto(`/runs/${id}`);
  await expectText(alert(page), "Set “Stage” to");
  await expectText(page.getByRole("region", { name: "Dockerfile" }), "2  COPY app /");
  await page.getByRole("link", { name: "Change settings" }).click();
  await settled(() => focusedLabel(page)).toBe("Stage");

  await client.projects.create("other");
  await page.evaluate(() => localStorage.setItem("unikiln.project", "other"));
  await page.reload();
  const box = page.getByLabel("Dockerfile or image");
  expect(await box.inputValue()).toBe("FROM scratch\nCOPY app /");
  await chooseFile(page, "Choose another file", PROGRAM);
  await box.fill("nginx:1.27");
  await page.getByText("Pulled from its registry").waitFor();
  await box.fill(" ");
  await page.getByText("5 B", { exact: true }).waitFor();
  await box.fill("FROM scratch\n");
  await button(page, "Remove “Threshold”").click();
  const { build, settings } = await client.getRun(await startRun(page));
  expect([build.project, settings, await client.getDockerfile(build.id)]).toEqual([
    "default",
    {},
    "FROM scratch\n",
  ]);
});

test("an expired sign-in asks for a new one, and the form is then as it was", async () => {
  const { page, client, stack } = await start();
  await openHome(page);
  await chooseFile(page, "Choose a file", PROGRAM);
  await button(page, "Count instructions: program and kernel").click();
  await stack.sql("delete from sessions");
  await button(page, "Build and benchmark").click();
  await expectText(heading(page), "Sign in");
  await signIn(page);
  expect(await client.getRun(await startRun(page))).toMatchObject({
    build: { name: "program" },
    settings: { measure: "instructions" },
    startedBy: ADMIN.email,
  });
});
