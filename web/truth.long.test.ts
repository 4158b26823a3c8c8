/** What a page says and offers is so, whoever reads it and whatever state its jobs are in. */
import type { Page } from "playwright-core";
import { expect, test } from "vitest";
import { finishedBuild, finishedRun, HELLO, httpResult, RESULT, take } from "../api/test/jobs.ts";
import { alert, button, clickTwice, expectText, heading, settled, signIn } from "./test/browser.ts";
import { failedBuild, setUpSeeded } from "./test/seeded.ts";

const start = setUpSeeded();
const RATES = httpResult({ unikernel: 200, linux: 100 }, { port: 80, request: "GET /cart" });
const main = (page: Page) => page.getByRole("main");

test("an expired sign-in on a list, or on a live run, leads to the form and back", async () => {
  const { page, client, stack } = await start();
  const { id, build } = await client.createRun({ build: HELLO });
  const attempt = await take((await stack.enrol("build")).api, build.id);
  await attempt.heartbeat({ linesBefore: 0, lines: ["first"] });
  await page.goto("/runs?state=waiting");
  await page.getByRole("listitem").waitFor();
  await stack.sql("delete from sessions");
  await signIn(page);
  await settled(() => alert(page).count()).toBe(0);
  expect(await page.getByLabel("State").inputValue()).toBe("waiting");

  await page.goto(`/runs/${id}`);
  await expectText(page.getByRole("region", { name: "Log" }), "first");
  await stack.sql("delete from sessions");
  await attempt.heartbeat({ linesBefore: 1, lines: ["second"] });
  await expectText(heading(page), "Sign in");
  expect(await main(page).textContent()).not.toMatch(/does not answer|Bearer/);
  await signIn(page);
  await expectText(page.getByRole("region", { name: "Log" }), /^first\nsecond$/);
  expect(await alert(page).count()).toBe(0);
});

test("someone who has just been invited is added, and their link then shows no form", async () => {
  const { page, client, openSignedOut } = await start();
  const { url } = await client.accounts.invite("new@example.com");
  await page.goto("/project");
  await page.getByLabel("Member's email").fill("new@example.com");
  await button(page, "Add or change").click();
  await page.getByText("new@example.com (joins when the invitation is used)").waitFor();

  const guest = await openSignedOut();
  await guest.goto(url);
  await guest.getByLabel("Password").fill("a long password");
  await button(guest, "Continue").click();
  await expectText(guest.getByLabel("Project", { exact: true }), "default");
  await guest.waitForURL("/");
  await guest.goto(url);
  await expectText(heading(guest), "This link no longer works");
  expect(await guest.getByLabel("Password").count()).toBe(0);
});

test("a viewer is offered nothing that would be refused", async () => {
  const { client, stack, openAs } = await start();
  const measured = await finishedRun(stack, { build: HELLO }, RATES);
  const failed = await failedBuild(
    stack,
    { build: HELLO },
    { code: "unsupported_input", message: "It is empty." },
  );
  const waiting = await client.createRun({ build: HELLO });
  const page = await openAs("viewer");
  for (const [path, text] of [
    ["/", /As a viewer.*Recent runs.*hello/s],
    ["/queue", "hello"],
    [`/runs/${measured.id}`, "Download image"],
    [`/runs/${measured.id}/edit`, "As a viewer"],
    [`/runs/${failed.id}`, "It is empty"],
    [`/runs/${waiting.id}`, "Waiting for a builder"],
    [`/compare?a=${measured.id}&b=${measured.id}`, "Medians"],
  ] as const) {
    await page.goto(path);
    await expectText(main(page), text);
    expect(
      await main(page)
        .getByRole("button", { name: /^(?!Copy)/ })
        .allInnerTexts(),
      path,
    ).toEqual([]);
    expect(await main(page).locator('a[href*="/edit"]').count(), path).toBe(0);
  }
});

test("the queue names each job's origin and worker, and two clicks cancel one run", async () => {
  const { page, client, stack } = await start();
  const build = await finishedBuild(stack, { ...HELLO, revision: { commit: "abcd1234" } });
  for (let count = 0; count < 3; count++) await client.createRun({ build });
  const states = async () => (await client.listRuns()).items.map(({ state }) => state);
  await page.goto("/queue");
  const cancels = button(page, "Cancel the run of hello");
  await clickTwice(cancels.first(), () => settled(() => cancels.count()).toBe(2));
  await page.reload();
  expect(await states()).toEqual(["queued", "queued", "cancelled"]);

  const [newest, next] = (await client.listRuns()).items;
  await take((await stack.enrol("run", "attic")).api, next.id);
  await stack.sql("update service set draining = true");
  await expectText(main(page), /is drained.*abcd1234\s+Running\s+worker \d on attic\s+admin@example\.com/s);
  await page.goto(`/runs/${newest.id}`);
  await expectText(main(page), "is drained");
});

test("Compare pairs only like programs, once, and forgets a run that is deleted", async () => {
  const { page, client, stack } = await start();
  const measure = async (result = RATES) => (await finishedRun(stack, { build: HELLO }, result)).id;
  const [server, again, exits] = [await measure(), await measure(), await measure(RESULT)];
  await page.goto(`/compare?a=${server}&b=${exits}`);
  await expectText(main(page), "the first serves HTTP, and the second runs to an end");
  expect(await button(page, "Measure both in one run").count()).toBe(0);

  await page.getByRole("link", { name: "hello" }).last().click();
  page.once("dialog", (question) => question.accept());
  await button(page, "Delete run").click();
  await expectText(heading(page), "History");
  await page.goBack();
  await expectText(main(page), "has been deleted");
  await settled(() => page.getByLabel("Second run").getByRole("option").count()).toBe(3);
  expect(await main(page).innerText()).not.toContain("Medians");

  await page.getByLabel("Second run").selectOption(again);
  const runs = async () => (await client.listRuns()).items.length;
  // The next page is held up, as on a slow network.
  const held = [];
  await page.route(/_rsc=/, (route) => held.push(route));
  await button(page, "Measure both in one run").click();
  await settled(runs).toBe(3);
  await page.clock.setFixedTime(Date.now() + 5000);
  await button(page, "Measure both in one run").click({ force: true });
  await page.reload();
  expect(await runs()).toBe(3);
});

test("a run claims no stage and no protocol that it did not have", async () => {
  const { page, client, stack } = await start();
  const { id, build } = await client.createRun({ build: HELLO });
  await page.goto(`/runs/${id}`);
  await expectText(main(page), /Queued.*Build the image\s*: waiting/s);
  const building = await take((await stack.enrol("build")).api, build.id);
  await expectText(main(page), /Building.*Build the image\s*: under way/s);
  await building.sendImage(import.meta.filename);
  await building.report({ outcome: "built", runDefaults: {} });
  const running = await take((await stack.enrol("run")).api, id);
  await running.heartbeat({ linesBefore: 0, lines: [], progress: { stage: "sampling", done: 1, total: 12 } });
  await expectText(main(page), "1 of 12 samples");
  expect(await main(page).innerText()).not.toContain("Trial boot");
  await running.report({
    outcome: "measured",
    result: { ...RATES, suite: "redis", port: 6379, request: undefined },
  });
  await expectText(main(page), "port 6379 is then at 127.0.0.1:8080");

  await page.goto(`/runs/${(await finishedRun(stack, { build: HELLO }, RATES)).id}`);
  await expectText(main(page), "is then at http://127.0.0.1:8080/cart");
  await page.getByRole("link", { name: "Send a mix of requests" }).click();
  await page.getByRole("group", { name: "Request 1" }).locator(":focus").waitFor();
});

test("small forms refuse by their own labels, and a new token outlasts a switch of project", async () => {
  const { page, client, stack } = await start();
  await client.projects.create("other");
  await page.goto(`/runs/${(await finishedRun(stack, { build: HELLO }, RATES)).id}`);
  await page.getByLabel("Public title").fill("   ");
  await button(page, "Publish").click();
  await expectText(alert(page), "Public title: It must not be blank.");
  await page.goto("/project");
  await page.getByLabel("Project name").fill("two words");
  await button(page, "Create project").click();
  await expectText(alert(page), /^Project name: It must be up to 64 letters/);

  await page.goto("/account");
  await page.getByLabel("Token name").fill("CI");
  await button(page, "Create token").click();
  const token = await page.getByText(/^ukt_/).innerText();
  await page.getByLabel("Project", { exact: true }).selectOption("other");
  await settled(() => page.getByLabel("For project").inputValue()).toBe("other");
  expect(await page.getByText(token).isVisible()).toBe(true);
});
