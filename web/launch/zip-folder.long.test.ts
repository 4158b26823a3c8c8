import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { unzipSync } from "fflate";
import { expect, test } from "vitest";
import { catalogDir } from "../../host/paths.ts";
import { button, expectText, setUpDashboard } from "../test/browser.ts";
import { review } from "../test/review.ts";

const dashboard = setUpDashboard();

test("a chosen folder is uploaded with only what its build needs, and the page says what it withheld", async () => {
  const { page, scratch, service } = dashboard;
  const files = {
    Dockerfile: Buffer.from('\ufeffFROM scratch\r\nCOPY app /app\r\nCMD ["/app/hello"]\r\n', "utf16le"),
    ".dockerignore": "**/*.log\napp/(old)\n",
    "app/hello": readFileSync(join(catalogDir, "hello/hello")),
    ...Object.fromEntries(
      [".env", ".git/HEAD", "notes", "app/.env", "app/a.log", "app/(old)/x"].map((path) => [path, "x"]),
    ),
  };
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(scratch, "shop", path)), { recursive: true });
    writeFileSync(join(scratch, "shop", path), content);
  }
  await page.goto("/");
  await page.getByText("Or a folder, a pasted Dockerfile").click();
  await page.getByLabel("Folder", { exact: true }).setInputFiles(join(scratch, "shop"));
  await expectText(page.getByRole("main"), "Not uploaded, and so not in the image: app/.env.");
  await review(page, "folder-withheld");

  const uploaded = page.waitForResponse(/\/uploads/);
  await button(page, "Build and benchmark").click();
  const { sha256 } = await (await uploaded).json();
  const stored = unzipSync(readFileSync(join(service.home, "blobs", sha256.slice(0, 2), sha256)));
  expect(Object.keys(stored).sort()).toEqual(["shop/.dockerignore", "shop/Dockerfile", "shop/app/hello"]);
}, 300_000);
