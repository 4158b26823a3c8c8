/** States that a healthy service does not produce on demand. Here the browser stands in for the API's replies. */
import { randomUUID } from "node:crypto";
import type { Page } from "playwright-core";
import { expect, test } from "vitest";
import { Run } from "../../core/api.ts";
import type { Comparison } from "../../core/result.ts";
import { alert, barHeights, button, expectText, heading, setUpDashboard, WAIT_MS } from "../test/browser.ts";
import { review } from "../test/review.ts";

const dashboard = setUpDashboard();

/** All but who is signed in. */
const DATA = /\/api\/v1\/(?!account|projects)/;
const MARKUP = "<img src=x>";

function runWith(comparison: Omit<Comparison, "baseline">, baseline = "linux") {
  const at = new Date().toISOString();
  const job = { state: "succeeded", attempt: 1, error: null, createdAt: at, startedAt: at, finishedAt: at };
  const build = {
    project: "default",
    name: "fixture",
    input: { catalog: "fixture" },
    files: [],
    settings: {},
  };
  const samples = {
    unikernel: [500, 550, 450, 500, 520, 480],
    [baseline]: [1000, 900, 1100, 1000, 950, 1050],
  };
  const metric = { name: "rate", label: "requests per second", unit: "1/s", better: "higher", samples };
  const guest = { hypervisor: "qemu", machine: "microvm", hostCpu: MARKUP, cpus: 1, memoryMib: 512 };
  return Run.parse({
    ...job,
    id: randomUUID(),
    build: { ...job, ...build, id: randomUUID(), image: { size: 4096, sha256: "0".repeat(64) } },
    settings: {},
    progress: null,
    result: {
      suite: "http",
      targets: ["unikernel", baseline],
      environment: { ...guest, accelerator: "kvm", versions: {} },
      metrics: [{ ...metric, comparisons: [{ ...comparison, baseline }] }],
      warnings: ["The load generator was saturated."],
    },
  });
}

async function serve(page: Page, run: Run) {
  const body = `event: state\ndata: ${JSON.stringify(run)}\n\nevent: end\ndata: {}\n\n`;
  await page.route(`**/runs/${run.id}/events`, (route) =>
    route.fulfill({ contentType: "text/event-stream", body }),
  );
}

async function show(page: Page, run: Run) {
  await serve(page, run);
  await page.goto(`/runs/${run.id}`);
  const card = page.getByRole("region", { name: "Requests per second" });
  await expect.poll(() => barHeights(card, "unikernel"), { timeout: WAIT_MS }).toHaveLength(6);
  return card;
}

const LOSS = { verdict: "worse", speedup: 0.5, low: 0.45, high: 0.56 } as const;

test("a loss leads the page, and its bars stand on zero", async () => {
  const { page } = dashboard;
  const card = await show(page, runWith(LOSS));
  await expectText(heading(page), "only 0.50× the requests per second of Linux");
  await expectText(card, /Worse.*0\.45× to 0\.56×/s);
  expect(await page.getByRole("list", { name: "Warnings" }).innerText()).toBe(
    "The load generator was saturated.",
  );
  const [[ours = 0], [theirs = 0]] = [await barHeights(card, "unikernel"), await barHeights(card, "linux")];
  expect(ours / theirs).toBeCloseTo(500 / 1000, 2);
  await review(page, "fixture-loss");
});

test("an inconclusive run says what it does not exclude", async () => {
  const { page } = dashboard;
  const card = await show(page, runWith({ verdict: "inconclusive", speedup: 1.02, low: 0.8, high: 1.3 }));
  await expectText(heading(page), /No verdict.*20% lower to 30% higher/);
  await expectText(card, "Inconclusive");
  await review(page, "fixture-inconclusive");
});

test("names stay text, in a tooltip too", async () => {
  const { page } = dashboard;
  const card = await show(page, runWith(LOSS, MARKUP));
  await card.locator('path[fill="var(--target-other)"]').first().hover();
  await expectText(card, `${MARKUP}: 1,000/s`);
  expect(await page.locator("img").count()).toBe(0);
});

test("the page has the split and the flame graph of each target", async () => {
  const { page } = dashboard;
  const run = runWith(LOSS);
  const count = (name: string, ours: number, theirs: number) => {
    const samples = { unikernel: Array(6).fill(ours), linux: Array(6).fill(theirs) };
    return {
      name,
      label: name,
      unit: "instructions",
      better: "lower",
      samples,
      comparisons: [],
      detail: name !== "instructions",
    };
  };
  const profile = (stack: string) => ({ unit: "instructions", stacks: [{ stack, count: 9 }], counts: {} });
  const result = {
    ...run.result,
    metrics: [
      run.result?.metrics[0],
      count("instructions", 1500, 4000),
      count("program_instructions", 1000, 1000),
      count("kernel_instructions", 500, 3000),
    ],
    profile: profile("main;kernel: write"),
    baselineProfiles: { linux: profile(`main;kernel: write;kernel: ${MARKUP}`) },
  };
  await show(page, Run.parse({ ...run, result }));
  const region = (name: string) => page.getByRole("region", { name, exact: true });
  await expectText(
    region("Program and kernel"),
    /4\.0× over Linux.*1\.50× over the unikernel.*Kernel 500 \(33%\).*Kernel 3,000 \(75%\)/s,
  );
  await expectText(region("Flame graph of Unikernel"), "kernel: write");
  await expectText(region("Flame graph of Linux"), MARKUP);
  await review(page, "fixture-split");
});

test("a run's page waits out a service that is away", async () => {
  const { page } = dashboard;
  const run = runWith(LOSS);
  await page.route(DATA, (route) => route.abort());
  await page.goto(`/runs/${run.id}`);
  await expectText(alert(page), "this page keeps trying");
  await review(page, "run-disconnected");
  await serve(page, run);
  await expectText(heading(page), "0.50×");
  expect(await alert(page).count()).toBe(0);
});

test.each([
  ["home", "/"],
  ["history", "/runs"],
])("the %s page says that it is loading, then that it failed, and recovers", async (name, path) => {
  const { page } = dashboard;
  let fail = () => {};
  const failing = new Promise<void>((resolve) => {
    fail = resolve;
  });
  await page.route(DATA, (route) => failing.then(() => route.abort()));
  await page.goto(path);
  await page.getByText("Loading the runs").waitFor();
  await review(page, `${name}-loading`);
  fail();
  await expectText(alert(page).last(), "Check that unikiln up is running");
  await review(page, `${name}-failed`);

  // The page also retries by itself, which may take the button away before it can be pressed.
  const retry = await button(page, "Try again").last().elementHandle();
  await page.unrouteAll({ behavior: "ignoreErrors" });
  await retry?.evaluate((element: HTMLElement) => element.click());
  await expectText(page.getByRole("main"), "No runs yet");
});

test.each([
  ["page", "/nowhere"],
  ["run", `/runs/${randomUUID()}`],
  ["run", "/runs/not-an-id"],
  ["run", "/runs/not-an-id/edit"],
])("an unknown %s leads back to the history", async (what, path) => {
  const { page } = dashboard;
  await page.goto(path);
  await expectText(heading(page), `There is no such ${what}`);
  if (!path.includes("not-an-id")) await review(page, `${what}-not-found`);
  await page.getByRole("link", { name: "See the history" }).click();
  await expectText(heading(page), "History");
});

test("a bound is shown as one, with what to change", async () => {
  const { page } = dashboard;
  const run = runWith({ verdict: "better", speedup: 2.5, low: 2.1, high: 3, bound: "lower" });
  const note = "The load generator was saturated on Unikernel.";
  Object.assign(run.result?.metrics[0] ?? {}, { hindered: { unikernel: "generator" }, note });
  const card = await show(page, run);
  await expectText(heading(page), "reaches at least 2.1× the requests per second of Linux.");
  await expectText(page.getByRole("list", { name: "Warnings" }), note);
  expect(await card.innerText()).not.toContain("2.5×");
  await review(page, "fixture-bound");
});

test("replies that differ are shown side by side, as text", async () => {
  const { page } = dashboard;
  const run = runWith(LOSS);
  const excerpts = { target: `Status 200\n${MARKUP}`, baseline: "Status 200\n20 rows" };
  Object.assign(run.result?.metrics[0] ?? {}, { comparisons: [] });
  Object.assign(run.result ?? {}, {
    differences: [{ baseline: "linux", of: "reply", allowed: false, excerpts }],
  });
  await show(page, run);
  await expectText(heading(page), /^No verdict against Linux/);
  await expectText(page.getByRole("region", { name: "Unikernel: reply" }), MARKUP);
  await expectText(page.getByRole("region", { name: "Linux: reply" }), "20 rows");
  await review(page, "fixture-difference");
  await page.route(`**/api/v1/runs/${run.id}`, (route) => route.fulfill({ json: run }));
  await page.getByRole("link", { name: "Change settings" }).click();
  await page.getByText("Targets, databases and profile", { exact: true }).click();
  await page.getByLabel("The targets may answer differently").check();
  await review(page, "fixture-allow-difference");
});

test("a paired verdict names both builds and their commits", async () => {
  const { page } = dashboard;
  const run = runWith(LOSS, "base");
  run.base = { ...run.build, name: "app", revision: { commit: "1111aaaa" } };
  run.build = { ...run.build, name: "app", revision: { commit: "2222bbbb" } };
  const card = await show(page, run);
  await expectText(
    heading(page),
    /^This build \(app at 2222bbbb\) reaches only .* base build \(app at 1111aaaa\)/,
  );
  await expectText(card, /Worse.*This build \(2222bbbb\).*Base \(1111aaaa\)/s);
  await review(page, "fixture-paired");
});

test("a gate's badge is its outcome, whatever the headline's verdict", async () => {
  const run = runWith({ verdict: "inconclusive", speedup: 1.1, low: 0.99, high: 1.2 }, "base");
  run.base = run.build;
  const rate = run.result.metrics[0];
  rate.samples.unikernel = rate.samples.base.map((value) => value * 1.01);
  run.result.thresholds = { time: 5 };
  const { page } = dashboard;
  await show(page, run);
  await expectText(
    page.getByRole("main"),
    /^fixture\s+Passed.*The gate passes.*beyond the shaded threshold/s,
  );
});

test("an emulated run gives both ratios, and what each means", async () => {
  const run = runWith({ speedup: 3.6, low: 3.4, high: 3.8, verdict: "better" });
  const [rate] = run.result.metrics;
  const comparisons = [{ baseline: "linux", speedup: 1.42, low: 1.41, high: 1.43, verdict: "better" }];
  const samples = { unikernel: Array(6).fill(24_000), linux: Array(6).fill(34_000) };
  const words = { name: "instructions", label: "instructions per request", unit: "instructions" };
  run.result.metrics = [rate, { ...words, better: "lower", samples, comparisons }];
  run.result.environment.accelerator = "tcg";
  const { page } = dashboard;
  await show(page, run);
  await expectText(page.locator("h1"), "Linux executes 1.42× as many instructions per request");
  await page.getByText("Emulated time overstates").waitFor();
  await review(page, "counted");
});

test("a failed run shows the samples that it had taken", async () => {
  const { result, ...run } = runWith({ speedup: 1, low: 1, high: 1, verdict: "equivalent" });
  const error = { code: "program_crashed", message: "The program was killed by SIGSEGV." };
  const { page } = dashboard;
  await serve(page, {
    ...run,
    state: "failed",
    error,
    result: null,
    partialResult: { ...result, partial: true },
  });
  await page.goto(`/runs/${run.id}`);
  await expectText(page.locator("h1"), "This run failed");
  await expectText(page.getByRole("region", { name: "Samples" }), "550/s");
  await review(page, "partial");
});

test("a board gives the ratio in instructions beside the one in time", async () => {
  const { page } = dashboard;
  const key = { hardware: "EPYC, 1 vCPU, microvm", accelerator: "tcg", suite: "http", suiteVersion: 2 };
  const figures = { value: 9000, unit: "1/s", memoryBytes: 2e7, bootMs: 300, sizeBytes: 1e7 };
  const entry = { ...figures, speedup: 3.6, low: 3.4, high: 3.8, slug: "a".repeat(22), rank: 1, tied: false };
  const instructions = { speedup: 1.42, low: 1.41, high: 1.43 };
  const entries = [{ ...entry, instructions, title: "nginx", project: "default" }];
  await page.route("**/api/v1/boards", (route) =>
    route.fulfill({ json: { applications: [key], kernels: [] } }),
  );
  await page.route("**/api/v1/boards/applications?*", (route) =>
    route.fulfill({ json: { total: 1, entries } }),
  );
  await page.goto("/boards");
  await expectText(page.getByRole("row", { name: /nginx/ }), "1.42× (1.41× to 1.43×)");
  await page.getByText("Ranks are by time.").waitFor();
  await review(page, "board-counted");
});
