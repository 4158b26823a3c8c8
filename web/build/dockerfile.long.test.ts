import { copyFile, mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { catalogDir } from "../../host/paths.ts";
import {
  alert,
  expectText,
  heading,
  openHome,
  setUpDashboard,
  startRun,
  waitForEnd,
} from "../test/browser.ts";
import { review } from "../test/review.ts";

const dashboard = setUpDashboard();
const OTHER_SOURCES = "Or a folder, a pasted Dockerfile";

test("a folder with a Dockerfile goes from upload to verdict, and its build is charted", {
  timeout: 900_000,
}, async () => {
  const { page, scratch, service } = dashboard;
  const folder = join(scratch, "project");
  await mkdir(folder);
  await copyFile(join(catalogDir, "hello/hello"), join(folder, "hello"));
  await writeFile(
    join(folder, "Dockerfile"),
    'FROM scratch AS app\r\nARG NAME\r\nCOPY hello /$NAME\r\nCMD ["/greet"]\r\nFROM app\r\nRUN absent\r\n',
  );
  await openHome(page);
  await page.getByText(OTHER_SOURCES).click();
  await page.getByLabel("Folder", { exact: true }).setInputFiles(folder);
  await page.getByText("project.zip").waitFor();
  await page.getByText("Settings (optional)").click();
  await page.getByLabel("Stage").fill("app");
  await page.getByLabel("Build ARGs").fill("NAME=greet");
  await page.getByLabel("Pairs").fill("6");
  await review(page, "home-dockerfile");
  const id = await startRun(page);
  expect(await waitForEnd(page, 600_000)).toContain("Linux");

  await page.getByRole("link", { name: "See what takes the space" }).click();
  await expectText(heading(page), /^An image of .* the kernel is/);
  await expectText(page.getByRole("table", { name: "The image's parts" }), /The kernel.*\/greet/s);
  const { image, details } = (await service.client.getRun(id)).build;
  await expectText(page.locator("dl"), new RegExp(`${image?.sha256}.*${details?.variant}`, "s"));
  await review(page, "build");
});

test("a pasted Dockerfile that fails names its line", async () => {
  const { page } = dashboard;
  await openHome(page);
  await page.getByText(OTHER_SOURCES).click();
  await page.getByLabel("Dockerfile or image").fill("FROM scratch\nCOPY app /");
  await startRun(page);
  await expectText(alert(page), /Line 2 of Dockerfile failed.*in a folder or an archive/);
});
