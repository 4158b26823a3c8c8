/** Every page that a team uses, with real runs in it. The tests follow on from each other. */
import { join } from "node:path";
import type { Page } from "playwright-core";
import { expect, test } from "vitest";
import {
  button,
  expectText,
  heading,
  openHome,
  setUpDashboard,
  strangerBeside,
  waitForEnd,
} from "./test/browser.ts";
import { buildSleeper } from "./test/programs.ts";
import { review } from "./test/review.ts";

const BENCHMARK_MS = 900_000;

const dashboard = setUpDashboard();

const main = (page: Page) => page.getByRole("main");
const copied = (page: Page, label: RegExp) =>
  page.getByRole("figure", { name: label }).locator("code").innerText();

test("an admin invites someone, who joins a project, and tokens and secrets come and go", async () => {
  const { page, service } = dashboard;
  page.on("dialog", (question) => question.accept());
  await page.goto("/account");
  await page.getByLabel("Token name").fill("<b>CI</b>");
  await button(page, "Create token").click();
  const headers = { authorization: `Bearer ${await copied(page, /new token/)}` };
  const status = async () => (await fetch(`${service.url}/api/v1/runs`, { headers })).status;
  expect(await status()).toBe(200);
  await page.getByLabel("Invite an address").fill("guest@example.com");
  await button(page, "Make a link").click();
  const link = await copied(page, /Send this/);
  await review(page, "account");
  await button(page, "Revoke <b>CI</b>").click();
  await expect.poll(status).toBe(401);

  const guest = await strangerBeside(page);
  await guest.goto("/sign-in");
  await guest.getByLabel("Email").waitFor();
  await review(guest, "sign-in");
  await guest.goto(link);
  await guest.getByLabel("Password").fill("the guest's password");
  await review(guest, "sign-up");
  await button(guest, "Continue").click();
  await guest.getByText("Drop a Linux program here").waitFor();

  await page.goto("/project");
  await page.getByLabel("Project name").fill("shop");
  await button(page, "Create project").click();
  await expectText(heading(page), "Project shop");
  await page.getByLabel("Member's email").fill("guest@example.com");
  await page.getByLabel("Role").selectOption("viewer");
  await button(page, "Add or change").click();
  await page.getByLabel("Secret's name").fill("PASSWORD");
  await page.getByLabel("Value").fill("open sesame");
  await button(page, "Set secret").click();
  await expectText(main(page), /guest@example\.com\s+viewer.*PASSWORD\s+Environment variable/s);
  await review(page, "project");

  await guest.goto("/project");
  await guest.getByLabel("Project", { exact: true }).selectOption("shop");
  await expectText(main(guest), /Project shop.*PASSWORD/s);
  expect(await button(guest, "Set secret").count()).toBe(0);
  await guest.goto("/account");
  await button(guest, "Sign out").click();
  await expectText(heading(guest), "Sign in");
  await guest.context().close();

  await button(page, "Delete project").click();
  await expectText(heading(page), "Project default");
}, 300_000);

test("the API's reference works with no other origin", async () => {
  const { page } = dashboard;
  await openHome(page);
  await page.getByRole("link", { name: "API reference" }).click();
  await page.getByText("Queue a build").waitFor();
});

test(
  "commits make a trend with its regression marked, and any two runs can be compared",
  async () => {
    const { page, service, scratch } = dashboard;
    for (const [commit, milliseconds, flags, exitCode] of [
      ["1111aaaa", 300, "--targets unikernel", 0],
      ["2222bbbb", 600, "--against 1111aaaa --fail-on-regression", 1],
    ] as const) {
      const args = `--name app --suite run --pairs 6 --branch main --commit ${commit} ${flags}`.split(" ");
      expect(
        await service.unikiln(["submit", await buildSleeper(scratch, milliseconds), ...args]),
      ).toMatchObject({ exitCode });
    }
    await page.goto("/compare");
    await page.getByLabel("First run").selectOption({ index: 2 });
    await page.getByLabel("Second run").selectOption({ index: 1 });
    await expectText(main(page), /Run time.*1111aaaa\s+2222bbbb/s);
    await review(page, "compare");
    await button(page, "Measure both in one run").click();
    await page.waitForURL(/\/runs\//);
    expect(await waitForEnd(page, BENCHMARK_MS)).toMatch(/app at 2222bbbb.*% worse than.*app at 1111aaaa/);

    await page.getByRole("link", { name: "Trends" }).click();
    await expectText(main(page), /1 regression in its last 3 runs.*2222bbbb on main.*Regression/s);
    // Both runs of the slower commit are marked, and count as one regression.
    await page.locator('svg path[fill="var(--bad)"]').nth(1).waitFor();
    await review(page, "trends");
  },
  BENCHMARK_MS,
);

test(
  "a standard workload passes through the queue to both leaderboards",
  async () => {
    const { page, service } = dashboard;
    const { id } = await service.client.createRun({
      build: { input: { catalog: "go-http" } },
      settings: { pairs: 6 },
    });
    await page.goto("/queue");
    await expectText(main(page), /go-http\s+run\s+Running.*runner on local\s+Working/s);
    await review(page, "queue");
    expect((await service.client.waitForRun(id)).error).toBeNull();
    const { slug } = await service.client.publishRun(id, { listed: true });
    await page.goto(`/runs/${id}`);
    await page.getByText(slug).waitFor();
    await review(page, "run-published");
    const folder = process.env.UNIKILN_SCREENSHOTS;
    // The README's picture.
    if (folder)
      await page.screenshot({
        path: join(folder, "run.png"),
        fullPage: true,
        clip: { x: 0, y: 0, width: 1200, height: 980 },
      });

    await page.goto("/boards");
    await expectText(page.getByRole("region", { name: "Kernels by geometric mean" }), /Unikernel.*1 of \d/s);
    await review(page, "boards");
    await page.getByRole("link", { name: "Samples" }).first().click();
    await page.getByRole("rowheader", { name: "6 · Linux" }).waitFor();
    await review(page, "shared");
  },
  BENCHMARK_MS,
);
