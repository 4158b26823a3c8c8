/** Access that must end: with a reset password, a disabled account, a revoked token or a withdrawn link. */
import { request } from "node:http";
import { expect, test } from "vitest";
import { cookieOf, openSession, post, withToken } from "./test/callers.ts";
import { eventually } from "./test/jobs.ts";
import { type Stack, shareServers, startStack } from "./test/stack.ts";

shareServers();

const email = "guest@example.com";
const password = "long enough to pass";

const codeIn = (link: string) => String(new URLSearchParams(link.split("#")[1]).get("invitation"));
const linkFor = async ({ client }: Pick<Stack, "client">, address = email) =>
  codeIn((await client.accounts.invite(address)).url);

/** The status that a cookie or a token gets from a route that takes any user. */
async function statusOf({ url }: Stack, credential: string) {
  const headers: Record<string, string> = credential.startsWith("ukt_")
    ? { authorization: `Bearer ${credential}` }
    : { cookie: credential };
  return (await fetch(`${url}/api/v1/projects`, { headers })).status;
}
const statusesOf = (stack: Stack, ...credentials: string[]) =>
  Promise.all(credentials.map((credential) => statusOf(stack, credential)));

/** An account with a password, a session and a token. */
async function join(stack: Stack) {
  const cookie = await openSession(stack.url, { email, password, invitation: await linkFor(stack) });
  const { token } = await (await post(stack.url, "/tokens", { name: "ci", scope: "manage" }, cookie)).json();
  return { cookie, token: String(token) };
}

test("a reset leaves the new password as the only way in, but a first password ends no token", async () => {
  const stack = await startStack();
  const operators = await stack.account(email);
  const { cookie, token } = await join(stack);
  await stack.sql(
    `insert into logins ("userId", "accountId", "providerId") select id, '1', 'github' from users where email = $1`,
    [email],
  );
  const invitation = await linkFor(stack);
  expect(await statusesOf(stack, operators.token, cookie, token)).toEqual([200, 200, 200]);

  const fresh = await openSession(stack.url, { email, password: "another password", invitation });
  expect(await statusesOf(stack, operators.token, cookie, token)).toEqual([401, 401, 401]);
  expect(await statusesOf(stack, fresh, stack.token)).toEqual([200, 200]);
  expect(await stack.sql(`select "providerId" from logins`)).toEqual([{ providerId: "credential" }]);
});

test("a request that began before a reset makes no token after it", async () => {
  const stack = await startStack();
  const { token } = await join(stack);
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const slow = request(`${stack.url}/api/v1/tokens`, { method: "POST", headers });
  const status = new Promise((resolve) => slow.on("response", (reply) => resolve(reply.resume().statusCode)));
  slow.write('{"name":');
  await eventually(async () =>
    expect(await stack.sql("select from tokens where name = 'ci' and used_at is not null")).toHaveLength(1),
  );
  await openSession(stack.url, { email, password, invitation: await linkFor(stack) });
  slow.end('"late"}');
  expect(await status).toBe(401);
});

test("a link dies when the password is set in any other way", async () => {
  const stack = await startStack();
  const { cookie, token } = await join(stack);
  const older = await linkFor(stack);
  const change = await post(
    stack.url,
    "/account/password",
    { current: password, password: "my own choice" },
    cookie,
  );
  await expect(openSession(stack.url, { email, password, invitation: older })).rejects.toThrow(/withdrawn/);
  // Whoever knows the password keeps their tokens.
  expect(await statusesOf(stack, cookie, cookieOf(change), token)).toEqual([401, 200, 200]);

  const other = "other@example.com";
  const invitation = await linkFor(stack, other);
  await stack.client.accounts.setSignUp({ open: true });
  expect((await post(stack.url, "/account/sign-up", { email: other, password })).status).toBe(200);
  await expect(openSession(stack.url, { email: other, password, invitation })).rejects.toThrow(/withdrawn/);
});

test("what a token makes expires with it and is revoked with it, and no token becomes an admin's session", async () => {
  const stack = await startStack();
  const { accounts } = stack.client;
  const [root] = await accounts.listTokens();
  const child = await accounts.createToken({ name: "child", scope: "manage", days: 3650 });
  const { client } = withToken(stack.url, child.token);
  const grandchild = await client.accounts.createToken({ name: "grandchild" });
  const link = await client.accounts.invite(email);
  expect([child, grandchild, link].map(({ expiresAt }) => expiresAt)).toEqual(Array(3).fill(root?.expiresAt));
  expect([child.parent, grandchild.parent]).toEqual([root?.id, child.id]);
  await expect(accounts.invite("admin@example.com")).rejects.toThrow(/token cannot reset an admin's/);

  await accounts.revokeToken(child.id);
  expect(await statusesOf(stack, grandchild.token, stack.token)).toEqual([401, 200]);
  await expect(openSession(stack.url, { email, password, invitation: codeIn(link.url) })).rejects.toThrow(
    /withdrawn/,
  );

  const { cookie } = await join(stack);
  const lasting = await (await post(stack.url, "/tokens", { name: "long", days: 3650 }, cookie)).json();
  expect((Date.parse(lasting.expiresAt) - Date.parse(lasting.createdAt)) / 86_400_000).toBe(3650);
});

test("a disabled account has no way in, and comes back with its password and projects alone", async () => {
  const stack = await startStack();
  const { accounts } = stack.client;
  const { cookie, token } = await join(stack);
  const invitation = await linkFor(stack);
  await accounts.setDisabled(email, { disabled: true });

  expect(await accounts.listUsers()).toMatchObject([{ disabled: false }, { email, disabled: true }]);
  expect(await statusesOf(stack, cookie, token)).toEqual([401, 401]);
  await expect(openSession(stack.url, { email, password })).rejects.toThrow(/account is disabled/);
  await expect(openSession(stack.url, { email, password: "a guess" })).rejects.toThrow(/password is wrong/);
  await expect(openSession(stack.url, { email, password, invitation })).rejects.toThrow(/withdrawn/);
  await expect(accounts.invite(email)).rejects.toThrow(/is disabled/);
  await expect(stack.account(email)).rejects.toThrow(/is disabled/);
  await expect(accounts.setDisabled("admin@example.com", { disabled: true })).rejects.toThrow(/your own/);
  await expect(accounts.setDisabled("no@example.com", { disabled: true })).rejects.toThrow(/no account/);

  await accounts.setDisabled(email, { disabled: false });
  expect(await statusesOf(stack, cookie, token)).toEqual([401, 401]);
  const headers = { cookie: await openSession(stack.url, { email, password }) };
  expect((await (await fetch(`${stack.url}/api/v1/projects`, { headers })).json()).items).toEqual([
    { name: "guest", role: "owner" },
  ]);
});

test("the admin sees the open links, and withdraws one", async () => {
  const stack = await startStack();
  const { accounts } = stack.client;
  await stack.claimPath();
  await stack.account("known@example.com");
  await accounts.invite("known@example.com");
  await accounts.invite("late@example.com");
  await stack.sql("update invitations set expires_at = now() where email = 'late@example.com'");
  const invitation = await linkFor(stack);
  expect(await accounts.listInvitations()).toEqual([
    { email, hasAccount: false, expiresAt: expect.any(String) },
    { email: "known@example.com", hasAccount: true, expiresAt: expect.any(String) },
  ]);

  await accounts.withdrawInvitation(" Guest@Example.com");
  await expect(openSession(stack.url, { email, password, invitation })).rejects.toThrow(/withdrawn/);
  await expect(accounts.withdrawInvitation(email)).rejects.toMatchObject({ code: "not_found" });
  expect(await accounts.listInvitations()).toHaveLength(1);
});

test("any member can leave, with their tokens for the project, but not its last owner who can sign in", async () => {
  const stack = await startStack();
  const { projects, accounts } = stack.client;
  const { client } = await stack.account(email);
  await projects.setMember("default", { email, role: "viewer" });
  const { token } = await client.accounts.createToken({ name: "t", project: "default" });
  await client.projects.leave("default");
  expect(await client.projects.list()).toEqual([{ name: "guest", role: "owner" }]);
  await expect(client.projects.leave("default")).rejects.toMatchObject({ code: "not_found" });
  await expect(projects.leave("default")).rejects.toThrow(/needs an owner/);

  await projects.setMember("default", { email, role: "owner" });
  expect(await statusOf(stack, token)).toBe(401);
  await client.projects.setMember("guest", { email: "admin@example.com", role: "member" });
  await accounts.setDisabled(email, { disabled: true });
  await expect(projects.leave("default")).rejects.toThrow(/needs an owner/);
  await projects.leave("guest");
});
