/** A newcomer's first run, with every default. It is long, since a server warms up for as long as it needs. */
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
import { summarize } from "../../core/summary.ts";
import {
  barHeights,
  button,
  dropFiles,
  expectText,
  heading,
  setUpDashboard,
  startRun,
  strangerBeside,
  WAIT_MS,
} from "../test/browser.ts";
import { buildServer, SERVER_PORT } from "../test/programs.ts";
import { BENCHMARK_MS, download, readReport } from "../test/report.ts";
import { review } from "../test/review.ts";
import { HOST_PORT } from "./boot-commands.ts";

const dashboard = setUpDashboard({ unclaimed: true });

const sha256 = (bytes: Buffer) => createHash("sha256").update(bytes).digest("hex");

async function signUp(page: Page) {
  await page.getByLabel("Email").fill(ADMIN.email);
  await page.getByLabel("Password").fill(ADMIN.password);
  await button(page, "Continue").click();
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
    await signUp(page);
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

    const result = await readReport(dashboard, id);
    expect(result).toMatchObject({ suite: "http", port: SERVER_PORT });
    expect(result.metrics[0]).toMatchObject({
      name: "requests_per_second",
      samples: { linux: { length: 8 }, unikernel: { length: 8 } },
      comparisons: [{ baseline: "linux" }],
    });
    await review(page, "run-http");

    const image = await download(dashboard, "Download image");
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
