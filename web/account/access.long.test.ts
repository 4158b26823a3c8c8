/** The pages on which access is taken away. */
import { expect, test } from "vitest";
import { alert, button, expectText, heading, setUpDashboard, strangerBeside } from "../test/browser.ts";
import { review } from "../test/review.ts";

const dashboard = setUpDashboard();
const email = "guest@example.com";
const password = "the guest's password";

test("a link is withdrawn, a member leaves, and their account is disabled and enabled", async () => {
  const { page, service } = dashboard;
  page.on("dialog", (question) => question.accept());
  await page.goto("/account");
  await page.getByLabel("Invite an address").fill("Wrong@example.com");
  await button(page, "Make a link").click();
  await page.getByText("Send this to wrong@example.com").waitFor();
  await button(page, "Withdraw the link for wrong@example.com").click();
  await page.getByText("No link is open.").waitFor();
  expect(await page.getByText("Send this to").count()).toBe(0);

  const guest = await strangerBeside(page);
  guest.on("dialog", (question) => question.accept());
  await guest.goto((await service.client.accounts.invite(email)).url);
  await guest.getByLabel("Password").fill(password);
  await button(guest, "Continue").click();
  await guest.waitForURL("/");
  await service.client.projects.setMember("default", { email, role: "viewer" });
  await guest.goto("/project");
  await guest.getByLabel("Project", { exact: true }).selectOption("default");
  await guest.getByText("admin@example.com").waitFor();
  await review(guest, "project-as-viewer");
  await button(guest, "Leave project").click();
  await expectText(heading(guest), "Project guest");

  await service.client.accounts.invite("next@example.com");
  await page.reload();
  await button(page, `Disable ${email}`).click();
  await button(page, `Enable ${email}`).waitFor();
  await review(page, "account-admin");
  await guest.reload();
  await guest.getByLabel("Email").fill(email);
  await guest.getByLabel("Password").fill(password);
  await button(guest, "Sign in").click();
  await expectText(alert(guest), "This account is disabled");

  await button(page, `Enable ${email}`).click();
  await button(page, `Disable ${email}`).waitFor();
  await button(guest, "Sign in").click();
  await expectText(heading(guest), "Project guest");
  await guest.context().close();
}, 600_000);

test("a build secret that is set again stays one, even from a page that has not heard of it", async () => {
  const { page, service } = dashboard;
  const { projects } = service.client;
  await projects.setSecret("default", "KNOWN", { value: "first", use: "build" });
  await page.goto("/project");
  await page.getByText("KNOWN").waitFor();
  await projects.setSecret("default", "NEWER", { value: "first", use: "build" });

  for (const [name, shown] of [
    ["NEWER", "env"],
    ["KNOWN", "build"],
    ["PLAIN", "env"],
  ] as const) {
    await page.getByLabel("Secret's name").fill(name);
    await page.getByLabel("Value").fill("second ");
    expect(await page.getByLabel("Given as").inputValue()).toBe(shown);
    await page.getByRole("button", { name: "Set secret", disabled: false }).click();
    await button(page, `Delete ${name}`).waitFor();
    await expect.poll(() => page.getByLabel("Value").inputValue(), { timeout: 60_000 }).toBe("");
  }
  expect(await projects.listSecrets("default")).toMatchObject([
    { name: "KNOWN", use: "build" },
    { name: "NEWER", use: "build" },
    { name: "PLAIN", use: "env" },
  ]);
}, 300_000);
