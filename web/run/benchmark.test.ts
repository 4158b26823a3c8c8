/** The whole way through: a real browser, service, builder, runner and guests. No figure is held to a goal. */
import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { execa } from "execa";
import type { Page } from "playwright-core";
import { split } from "shlex";
import { expect, test, vi } from "vitest";
import { ADMIN } from "../../cli/test/service.ts";
import { Result } from "../../core/result.ts";
import { formatMedian, metricLabel, summarize } from "../../core/summary.ts";
import {
  barHeights,
  button,
  dropFiles,
  expectText,
  heading,
  runId,
  setUpDashboard,
  startRun,
  strangerBeside,
  WAIT_MS,
  waitForEnd,
} from "../test/browser.ts";
import { buildServer, SERVER_PORT } from "../test/programs.ts";
import { review } from "../test/review.ts";
import { HOST_PORT } from "./boot-commands.ts";

const BENCHMARK_MS = 600_000;

const dashboard = setUpDashboard({ unclaimed: true });

const sha256 = (bytes: Buffer) => createHash("sha256").update(bytes).digest("hex");

async function download(page: Page, link: string) {
  const [file] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("link", { name: link }).click(),
  ]);
  const path = join(dashboard.scratch, file.suggestedFilename());
  await file.saveAs(path);
  return readFile(path);
}

/** Waits for the verdict, and checks the page against the result that it offers for download. */
async function readReport(page: Page, id: string) {
  const sentence = await waitForEnd(page, BENCHMARK_MS);
  expect((await (await page.request.get(`/api/v1/runs/${id}`)).json()).error).toBeNull();
  const result = Result.parse(JSON.parse(String(await download(page, "Download JSON"))));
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

async function enter(page: Page, action: "Continue" | "Sign in") {
  await page.getByLabel("Email").fill(ADMIN.email);
  await page.getByLabel("Password").fill(ADMIN.password);
  await button(page, action).click();
  await page.getByRole("radio").first().waitFor();
}

/** The title is markup, and must stay text. */
async function publishThenWithdraw(page: Page, verdict: string) {
  const title = "<img src=x> server";
  await page.getByLabel("Public title").fill(title);
  await page.getByLabel("Enter it on the leaderboards").check();
  await button(page, "Publish").click();
  await button(page, "Unpublish").waitFor();

  const stranger = await strangerBeside(page);
  await stranger.goto(page.url());
  await expectText(heading(stranger), "Sign in");
  await stranger.getByRole("link", { name: "Leaderboards", exact: true }).click();
  await expectText(stranger.getByRole("row").filter({ hasText: title }), /project default\)\s+1\s+[\d.]+×/);
  await review(stranger, "boards-signed-out");
  await stranger.getByRole("link", { name: title }).click();
  await expectText(heading(stranger), verdict);
  expect(await stranger.locator("img").count()).toBe(0);

  await button(page, "Unpublish").click();
  await button(page, "Publish").waitFor();
  await stranger.reload();
  await expectText(heading(stranger), "Nothing is published here");
  await stranger.goto("/boards");
  await expectText(stranger.getByRole("main"), "No entries yet. Publish a run");
  await stranger.context().close();
}

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

/** Runs the page's QEMU command where the image was saved, on a free port, and returns the first answer. */
async function askImage(page: Page) {
  const port = await freePort();
  const shown = await page.getByRole("figure", { name: "plain QEMU" }).locator("code").innerText();
  const [program = "", ...args] = split(shown.replace(`:${HOST_PORT}-`, `:${port}-`));
  const qemu = execa(program, args, {
    cwd: dashboard.scratch,
    stdin: "ignore",
    timeout: WAIT_MS,
    reject: false,
  });
  const ask = async () =>
    (await fetch(`http://127.0.0.1:${port}/`, { signal: AbortSignal.timeout(5000) })).text();
  try {
    return await vi.waitFor(ask, { timeout: WAIT_MS, interval: 250 });
  } finally {
    qemu.kill("SIGKILL");
    await qemu;
  }
}

test(
  "a newcomer signs up, drops a Go server of over 10 MiB, gets a verdict with one click, publishes it and deletes it",
  async () => {
    const { page, scratch } = dashboard;
    const server = await buildServer(scratch);
    const program = await readFile(server.path);
    expect(program.length).toBeGreaterThan(10 * 2 ** 20);

    await page.goto("/");
    await expectText(page.getByRole("main"), "no admin yet");
    await page.goto(String(dashboard.service.claimUrl));
    await enter(page, "Continue");
    await dropFiles(page.getByText("Drop a Linux program here"), [server.path]);
    const id = await startRun(page);
    const stored = join(dashboard.service.home, "blobs", sha256(program).slice(0, 2), sha256(program));
    expect((await readFile(stored)).equals(program)).toBe(true);

    const live = page.getByRole("img", { name: "Requests per second" });
    await expect
      .poll(() => barHeights(live, "linux"), { timeout: BENCHMARK_MS, interval: 500 })
      .not.toEqual([]);
    await expectText(page.getByRole("status"), /^\d+ of (16|28) samples taken/);
    await expectText(page.getByRole("region", { name: "Log" }), /\w/);
    await review(page, "run-live");

    const result = await readReport(page, id);
    expect(result).toMatchObject({ suite: "http", port: SERVER_PORT });
    expect(result.metrics[0]).toMatchObject({
      name: "requests_per_second",
      samples: { linux: { length: 8 }, unikernel: { length: 8 } },
      comparisons: [{ baseline: "linux" }],
    });
    await review(page, "run-http");

    const image = await download(page, "Download image");
    await expectText(page.getByRole("main"), `SHA-256 ${sha256(image)}`);
    expect(await askImage(page)).toBe(server.answer);

    await publishThenWithdraw(page, summarize(result));
    page.once("dialog", (question) => question.accept());
    await button(page, "Delete run").click();
    await expectText(page.getByRole("main"), "No runs yet");
    expect(existsSync(stored)).toBe(false);
  },
  2 * BENCHMARK_MS,
);

test(
  "a catalog entry, started from the keyboard, shows its raw data and enters the history",
  async () => {
    const { page } = dashboard;
    await page.goto("/");
    await enter(page, "Sign in");
    await page.getByRole("radio", { name: /^hello/ }).press("Space");
    await page.keyboard.press("Tab");
    await page.keyboard.press("Tab");
    await expectText(page.locator(":focus"), "Build and benchmark");
    await page.keyboard.press("Enter");
    await page.waitForURL(/\/runs\//);

    const result = await readReport(page, runId(page));
    expect(result.suite).toBe("run");
    const { build } = await (await page.request.get(`/api/v1/runs/${runId(page)}`)).json();
    expect(build.details.kernelVersion).toBe(result.environment.versions.kernel);
    await page.getByText("Every sample").click();
    await page.getByRole("rowheader", { name: "8 · Linux" }).waitFor();
    await page.getByText("Commands and output").click();
    await page.getByLabel("Sample", { exact: true }).selectOption({ label: "Pair 1 · Linux" });
    await expectText(page.getByRole("region", { name: "Commands" }), "qemu-system-x86_64");
    await expectText(page.getByRole("region", { name: "Console" }), /hello/i);
    await review(page, "run-raw-data");

    await page.getByRole("link", { name: "History" }).click();
    await expectText(page.getByRole("listitem").filter({ hasText: "hello" }), summarize(result));
    await review(page, "history");
  },
  BENCHMARK_MS,
);
