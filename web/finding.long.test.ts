/** Finding a run, and getting back to it. */
import type { Page } from "playwright-core";
import { expect, test } from "vitest";
import { finishedRun, HELLO, httpResult, RESULT, take } from "../api/test/jobs.ts";
import { button, expectText, heading, settled } from "./test/browser.ts";
import { setUpSeeded } from "./test/seeded.ts";

const start = setUpSeeded();
const RATES = httpResult({ unikernel: 200, linux: 100 }, { port: 80, request: "GET /" });
const link = (page: Page, name: string) => page.getByRole("link", { name, exact: true });
const listed = (page: Page) =>
  settled(() => page.getByRole("list", { name: "Runs" }).getByRole("link").allInnerTexts());

test("each of History's filters finds its runs, and survives Back and a reload", async () => {
  const { page, client, stack } = await start();
  const revision = { commit: "abcd1234ef", branch: "topic" };
  await finishedRun(
    stack,
    { build: { ...HELLO, name: "Shop", revision }, settings: { hypervisor: "qemu-q35" } },
    RATES,
  );
  await client.createRun({ build: { ...HELLO, name: "other" } });
  await page.goto("/runs");
  await expectText(page.getByRole("listitem").last(), "abcd1234 on topic · http · QEMU q35");
  const typed = { Name: "sho", Branch: "topic", Commit: "ABCD" };
  const picked = { State: "succeeded", Suite: "http", Hypervisor: "qemu-q35" };
  for (const [label, value] of Object.entries({ ...typed, ...picked })) {
    const field = page.getByLabel(label);
    await (label in typed ? field.fill(value) : field.selectOption(value));
    await listed(page).toEqual(["Shop"]);
    await page.reload();
    await listed(page).toEqual(["Shop"]);
    expect(await field.inputValue()).toBe(value);
    await page.goBack();
    await listed(page).toEqual(["other", "Shop"]);
    await settled(() => field.inputValue()).toBe("");
  }
  await page.getByLabel("Commit").fill("ab");
  await page.getByText("Give the first 4 or more characters").waitFor();
  await button(page, "Clear the filters").click();
  await listed(page).toEqual(["other", "Shop"]);

  await link(page, "Compare two runs").click();
  await expectText(page.getByLabel("First run"), "Shop · abcd1234 on topic · http · QEMU q35");
});

test("History keeps its position, and shows an outage wherever the reader is", async () => {
  const { page, client } = await start({ limits: { unfinishedJobs: 100 } });
  const { id: build } = await client.createBuild(HELLO);
  for (let count = 0; count < 30; count++) await client.createRun({ build });
  await page.goto("/runs");
  await button(page, "Show older runs").click();
  const last = page.getByRole("listitem").nth(29);
  const isInView = async (box = last) => {
    const { y } = await box.boundingBox();
    return y >= 0 && y < 800;
  };
  await last.getByRole("link").click();
  await expectText(heading(page), "Benchmark in progress");
  await page.goBack();
  await settled(isInView).toBe(true);
  await page.reload();
  await settled(isInView).toBe(true);

  await page.route("**/api/v1/runs?*", (route) => route.abort());
  expect(await isInView(page.getByText("Unikiln does not answer"))).toBe(true);
  expect(await isInView()).toBe(true);
});

test("a trend keeps its choices, goes back beyond 100 points, and leads to its runs", {
  timeout: 600_000,
}, async () => {
  const { page, stack } = await start({ limits: { requestsPerMinute: 100_000 } });
  const oldest = await finishedRun(stack, { build: { ...HELLO, revision: { branch: "main" } } }, RATES);
  const { api: runner } = await stack.enrol("run");
  for (let count = 0; count < 100; count++) {
    const { id } = await stack.client.createRun({ build: oldest.build.id });
    await (await take(runner, id)).report({ outcome: "measured", result: RATES });
  }
  await finishedRun(stack, { build: { ...HELLO, name: "newer" } }, RESULT);
  await page.goto("/trends");
  await page.getByLabel("Program").selectOption({ index: 1 });
  await page.getByLabel("Metric").selectOption({ label: "Image size" });
  await page.getByLabel("Branch").fill("main");
  await page.waitForURL(/branch=main/);
  await button(page, "Show older runs").click();
  const summary = page.getByRole("heading", { name: /^Image size is now 4 KiB \(main\).* last 101 runs/ });
  await summary.waitFor();
  await page.reload();
  await summary.waitFor();

  const point = await page
    .locator('svg path[fill="var(--target-unikernel)"][transform]')
    .first()
    .boundingBox();
  await page.mouse.click(point.x + point.width / 2, point.y + point.height / 2);
  await page.waitForURL(`/runs/${oldest.id}`);
  await page.goBack();
  await summary.waitFor();
  expect(await page.getByLabel("Branch").inputValue()).toBe("main");
});

test("the chosen board is in the address", async () => {
  const { page, client, stack } = await start();
  for (const suite of ["http", "redis"] as const) {
    const { id } = await finishedRun(stack, { build: HELLO }, { ...RATES, suite });
    await client.publishRun(id, { listed: true, title: `entry of ${suite}` });
  }
  await page.goto("/boards");
  const entry = page.getByRole("rowheader");
  const first = await entry.innerText();
  await page.getByLabel("Applications measured with").selectOption({ index: 1 });
  await page.reload();
  expect(await entry.innerText()).not.toBe(first);
  await page.goBack();
  await expectText(entry, first);
});

test("a run, its build and its matrix lead to each other, and the matrix accounts for all five", async () => {
  const { page, client, stack } = await start();
  await client.projects.create("other");
  const revision = { commit: "abcd1234ef", branch: "topic" };
  const { id } = await finishedRun(stack, { build: { ...HELLO, revision } }, RATES);
  const { api: runner } = await stack.enrol("run", "here", ["qemu-tcg", "xen-pvh"]);
  await page.goto(`/runs/${id}`);
  await expectText(page.getByRole("main"), "Commit abcd1234 · Branch topic · Started by admin@example.com");
  await button(page, "On every hypervisor").click();
  await page.waitForURL(/\/matrix\/./);
  const [xen, emulated] = (await client.listRuns()).items;
  const sizes = { ...RATES.metrics[1], samples: { unikernel: [2e7], linux: [4e7] } };
  await (await take(runner, emulated.id)).report({
    outcome: "measured",
    result: { ...RATES, metrics: [RATES.metrics[0], sizes] },
  });
  await client.cancelRun(xen.id);
  await client.deleteRun(xen.id);
  await page.reload();
  await settled(() =>
    page.getByRole("list", { name: "Hypervisors" }).getByRole("listitem").allInnerTexts(),
  ).toEqual(
    [
      /KVM\s+Not measured/,
      /emulated.*2\.0×/s,
      /Firecracker\s+Not measured/,
      /HVM\s+Not measured/,
      /PVH\s+Its run has been deleted/,
    ].map((it) => expect.stringMatching(it)),
  );
  await expectText(page.getByRole("img", { name: "Image size on each" }), /\b10\s+20\s+30\s+40\b/);
  expect(await page.getByRole("main").innerText()).not.toContain("succeeded");

  await link(page, "QEMU emulated").click();
  await link(page, "Its build").click();
  await listed(page).toEqual(["hello", "hello"]);
  await expectText(page.getByRole("main"), /unikiln run hello\.img -p 8080:80.*Log\s+Nothing was logged/s);
  await page.goBack();
  await link(page, "Its matrix of hypervisors").click();
  await expectText(heading(page), "On every hypervisor");
  await page.getByLabel("Project", { exact: true }).selectOption("other");
  await page.getByText("No runs yet").waitFor();
  expect(await page.getByLabel("Project", { exact: true }).inputValue()).toBe("other");
});
