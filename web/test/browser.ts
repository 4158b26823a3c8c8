/** Chromium on the real service. Every test also fails on a script error, or on a request to another origin. */
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Browser, chromium, type Locator, type Page } from "playwright-core";
import { afterAll, afterEach, beforeAll, beforeEach, expect } from "vitest";
import { ADMIN, type ServiceOptions, startService } from "../../cli/test/service.ts";
import { findTool } from "../../host/tools.ts";

export const WAIT_MS = 60_000;

export interface Dashboard {
  service: Awaited<ReturnType<typeof startService>>;
  page: Page;
  /** A folder for the file's tests. */
  scratch: string;
}

/** Call once in a test file. Gives what opens a page with a session's cookie, which is closed when the test ends. */
export function setUpBrowser() {
  let browser: Browser;
  const pages: Page[] = [];
  const faults: string[] = [];

  beforeAll(async () => {
    const executablePath = process.env.CHROMIUM ?? findTool("chromium");
    if (!executablePath) throw new Error("Chromium is missing. Install it, or name it in $CHROMIUM.");
    browser = await chromium.launch({ executablePath });
  });
  afterAll(() => browser?.close());
  afterEach(async () => {
    for (const page of pages.splice(0)) await page.context().close();
    expect(faults.splice(0)).toEqual([]);
  });

  return async (url: string, cookie = "") => {
    const context = await browser.newContext({ baseURL: url, viewport: { width: 1200, height: 800 } });
    const [name = "", value] = cookie.split("=");
    if (value) await context.addCookies([{ name, value, url }]);
    const page = await context.newPage();
    page.setDefaultTimeout(WAIT_MS);
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => {
      if (message.text().includes("Content Security Policy")) faults.push(message.text());
    });
    page.on("request", (request) => {
      if (new URL(request.url()).origin !== new URL(url).origin) faults.push(`Requested ${request.url()}`);
    });
    pages.push(page);
    return page;
  };
}

/** A service with no runs for the file, and a fresh page, signed in as its admin, for each of its tests. */
export function setUpDashboard(options?: ServiceOptions) {
  const dashboard = {} as Dashboard;

  beforeAll(async () => {
    dashboard.scratch = await mkdtemp(join(tmpdir(), "unikiln-web-"));
    dashboard.service = await startService(options);
  });
  afterAll(async () => {
    await dashboard.service?.stop();
    if (dashboard.scratch) await rm(dashboard.scratch, { recursive: true, force: true });
  });

  const open = setUpBrowser();
  beforeEach(async () => {
    dashboard.page = await open(dashboard.service.url, dashboard.service.cookie);
  });
  return dashboard;
}

/** A page in another browser profile, where nobody is signed in. Close its context afterwards. */
export async function strangerBeside(page: Page) {
  const context = await page
    .context()
    .browser()
    ?.newContext({ baseURL: new URL(page.url()).origin });
  if (!context) throw new Error("The browser has gone.");
  context.setDefaultTimeout(WAIT_MS);
  return context.newPage();
}

/** Waits for an element's text to hold a string, or to match a pattern. */
export async function expectText(locator: Locator, text: string | RegExp, timeout = WAIT_MS) {
  await expect.poll(() => locator.innerText(), { timeout, interval: 200 }).toMatch(text);
}

export const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true });
export const heading = (page: Page) => page.getByRole("heading", { level: 1 });
export const alert = (page: Page) => page.getByRole("main").getByRole("alert");

/** The heights of a target's bars in a chart, from left to right. */
export function barHeights(chart: Locator, target: string) {
  return chart
    .locator(`svg path[fill="var(--target-${target})"]`)
    .evaluateAll((bars) => bars.map((bar) => bar.getBoundingClientRect().height));
}

/** The one click. Returns the new run's id. */
export async function startRun(page: Page) {
  await button(page, "Build and benchmark").click();
  await page.waitForURL(/\/runs\/[\da-f-]{36}$/);
  return runId(page);
}

export const runId = (page: Page) => page.url().split("/").at(-1) ?? "";

/** Waits for the run on the page to end, in whichever way, and returns the page's heading. */
export async function waitForEnd(page: Page, timeout = WAIT_MS) {
  await expectText(heading(page), /^(?!Benchmark in progress$|Run$)./, timeout);
  return heading(page).innerText();
}

/** Picks a file through the browser's own dialog. */
export async function chooseFile(page: Page, label: string, files: Parameters<Locator["setInputFiles"]>[0]) {
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), page.getByText(label).click()]);
  await chooser.setFiles(files);
}

/** Opens the home page and waits until its scripts have run. */
export async function openHome(page: Page) {
  await page.goto("/");
  await page.getByRole("radio").first().waitFor();
}

/** Drags files from the machine onto an element, as a file manager does. */
export async function dropFiles(target: Locator, files: string[]) {
  const box = await target.boundingBox();
  if (!box) throw new Error("The drop's target is not on the page.");
  const session = await target.page().context().newCDPSession(target.page());
  for (const type of ["dragEnter", "dragOver", "drop"] as const) {
    const data = { items: [], files, dragOperationsMask: 1 };
    await session.send("Input.dispatchDragEvent", { type, x: box.x + 4, y: box.y + 4, data });
  }
}

/** Waits for what `read` gives to meet the matcher that follows. */
export const settled = <Value>(read: () => Promise<Value>) =>
  expect.poll(read, { timeout: WAIT_MS, interval: 100 });

/** Two single clicks on one spot. The page's clock stands still, so that a busy machine cannot draw them apart. */
export async function clickTwice(target: Locator, between: () => Promise<unknown>) {
  const page = target.page();
  await target.scrollIntoViewIfNeeded();
  const { x, y, width, height } = (await target.boundingBox()) ?? expect.fail("It is not on the page.");
  const now = Date.now();
  for (const afterMs of [0, 250]) {
    await page.clock.setFixedTime(now + afterMs);
    await page.mouse.click(x + width / 2, y + height / 2);
    if (afterMs === 0) await between();
  }
}

/** Answers the form that an expired sign-in brings up, by keyboard alone. */
export async function signIn(page: Page) {
  await page.getByText("Your sign-in has expired").waitFor();
  await page.keyboard.type(ADMIN.email);
  await page.keyboard.press("Tab");
  await page.keyboard.type(`${ADMIN.password}\n`);
  await page.getByText("Your sign-in has expired").waitFor({ state: "detached" });
}
