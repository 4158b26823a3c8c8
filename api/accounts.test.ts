import { expect, onTestFinished, test, vi } from "vitest";
import { cookieOf, openSession, post } from "./test/callers.ts";
import { everythingStored, finishedBuild, finishedRun, HELLO, RESULT, take } from "./test/jobs.ts";
import { type Stack, shareServers, startStack } from "./test/stack.ts";

shareServers();

const password = "long enough to pass";
const codeIn = (link = "") => String(new URLSearchParams(link.split("#")[1]).get("invitation"));
const read = async ({ url }: Stack, path: string, cookie: string) =>
  (await fetch(`${url}/api/v1${path}`, { headers: { cookie } })).json();
const signUp = async ({ url }: Stack, body: object) =>
  (await post(url, "/account/sign-up", { password, ...body })).json();

test("the newest printed link makes one admin, who decides who else may join", async () => {
  const stack = await startStack();
  expect(await signUp(stack, { email: "early@example.com" })).toMatchObject({
    detail: expect.stringContaining("`unikiln up` printed"),
  });
  const [stale, invitation] = [codeIn(await stack.claimPath()), codeIn(await stack.claimPath())];
  expect(await signUp(stack, { email: "a@example.com", invitation: stale })).toMatchObject({
    code: "forbidden",
  });

  const race = await Promise.all(
    ["a", "b"].map((name) =>
      post(stack.url, "/account/sign-up", { email: `${name}@example.com`, password, invitation }),
    ),
  );
  expect(race.map(({ status }) => status).sort()).toEqual([200, 403]);
  const winner = race.find(({ ok }) => ok) as Response;
  expect(winner.headers.get("set-cookie")).toMatch(/HttpOnly; SameSite=Lax/);
  expect(await read(stack, "/account", cookieOf(winner))).toMatchObject({
    user: { admin: true },
    claimed: true,
    signUpOpen: false,
  });
  expect(await stack.claimPath()).toBeUndefined();

  const email = " Late@Example.com ";
  expect(await signUp(stack, { email })).toMatchObject({ code: "forbidden" });
  await stack.client.accounts.setSignUp({ open: true });
  expect(await signUp(stack, { email, password: "short" })).toMatchObject({
    detail: expect.stringContaining("10 characters"),
  });
  expect(await signUp(stack, { email })).toEqual({});
  // That account came from `admin token`, and has no password yet.
  expect(await signUp(stack, { email: "admin@example.com" })).toMatchObject({ code: "conflict" });
  const cookie = await openSession(stack.url, { email: "LATE@example.com", password });
  expect((await read(stack, "/account", cookie)).user).toMatchObject({
    email: "late@example.com",
    admin: false,
  });
  expect((await read(stack, "/projects", cookie)).items).toEqual([{ name: "late", role: "owner" }]);

  await post(stack.url, "/account/sign-out", undefined, cookie);
  expect(await read(stack, "/projects", cookie)).toMatchObject({ code: "unauthorized" });
});

test("a link sets one address's password, and a new password ends the other sessions", async () => {
  const stack = await startStack();
  const email = "guest@example.com";
  const link = async () => codeIn((await stack.client.accounts.invite(email)).url);
  const invitation = await link();
  expect(await signUp(stack, { email: "admin@example.com", invitation })).toMatchObject({
    code: "forbidden",
  });
  const first = await openSession(stack.url, { email, password, invitation });
  const second = await openSession(stack.url, {
    email,
    password: "a second password",
    invitation: await link(),
  });
  await expect(openSession(stack.url, { email, password })).rejects.toThrow(/password is wrong/);

  const change = (current: string) => post(stack.url, "/account/password", { current, password }, second);
  expect((await change("not the password")).status).toBe(403);
  const third = cookieOf(await change("a second password"));
  const users = await Promise.all(
    [first, second, third].map(async (cookie) => (await read(stack, "/account", cookie)).user?.email),
  );
  expect(users).toEqual([undefined, undefined, email]);

  const late = await link();
  await stack.sql("update invitations set expires_at = now()");
  expect(await signUp(stack, { email, invitation: late })).toMatchObject({ code: "forbidden" });
  const stored = await everythingStored(stack);
  for (const credential of [password, late, stack.token]) expect(stored).not.toContain(credential);

  const guesses = await Promise.all(
    Array.from({ length: 21 }, (_, index) =>
      post(stack.url, "/account/sign-in", {
        email: index % 2 ? "Nobody@example.com" : "nobody@example.com ",
        password,
      }),
    ),
  );
  expect(guesses.filter(({ status }) => status === 429).length).toBe(1);
});

test("GitHub signs people in, but opens an account only while sign-up is open, and takes over none", async () => {
  const publicUrl = "https://unikiln.example";
  const stack = await startStack({ publicUrl, github: { clientId: "id", clientSecret: "secret" } });
  let profile = { id: 1, login: "octo", email: "octo@example.com" };
  // GitHub's side is played here, and nothing leaves the machine.
  const realFetch = fetch;
  vi.stubGlobal("fetch", async (input: string | URL, init?: RequestInit) => {
    const { origin, pathname } = new URL(input);
    if (origin === stack.url) return realFetch(input, init);
    const replies: Record<string, unknown> = {
      "/login/oauth/access_token": { access_token: "from-github", token_type: "bearer" },
      "/user": profile,
      "/user/emails": [{ email: profile.email, primary: true, verified: true }],
    };
    return Response.json(replies[pathname]);
  });
  onTestFinished(() => void vi.unstubAllGlobals());

  async function roundTrip() {
    const start = await post(stack.url, "/account/github", undefined);
    const { searchParams } = new URL((await start.json()).url);
    const back = String(searchParams.get("redirect_uri")).replace(publicUrl, stack.url);
    const end = await fetch(`${back}?code=1&state=${searchParams.get("state")}`, {
      headers: { cookie: cookieOf(start) },
      redirect: "manual",
    });
    return [end.headers.get("location"), (await read(stack, "/projects", cookieOf(end))).items];
  }
  expect(await roundTrip()).toEqual([expect.stringContaining("/sign-in?error=signup_disabled"), undefined]);
  await stack.client.accounts.setSignUp({ open: true });
  expect(await roundTrip()).toEqual(["/", [{ name: "octo", role: "owner" }]]);
  await stack.client.accounts.setDisabled(profile.email, { disabled: true });
  expect(await roundTrip()).toEqual([expect.stringContaining("/sign-in?error=account_disabled"), undefined]);
  profile = { id: 2, login: "other", email: "admin@example.com" };
  expect(await roundTrip()).toEqual([expect.stringContaining("error=account_not_linked"), undefined]);
});

test("a member can do what their role allows, for as long as they have it, and a project keeps an owner", async () => {
  const stack = await startStack();
  const { projects } = stack.client;
  const email = "default@example.com";
  const { client } = await stack.account(email);
  expect(await client.projects.list()).toEqual([{ name: "default-2", role: "owner" }]);
  await expect(client.projects.create("Default")).rejects.toMatchObject({ code: "conflict" });
  await expect(projects.setMember("default", { email: "no@example.com", role: "member" })).rejects.toThrow(
    /no account/,
  );

  await projects.setMember("default", { email, role: "member" });
  client.switchTo("default");
  const { id } = await client.createBuild(HELLO);
  expect(await stack.client.getBuild(id)).toMatchObject({ project: "default" });
  await expect(client.projects.setMember("default", { email, role: "owner" })).rejects.toMatchObject({
    code: "forbidden",
  });
  await expect(projects.removeMember("default", "admin@example.com")).rejects.toThrow(/needs an owner/);
  await projects.removeMember("default", email);
  await expect(client.getBuild(id)).rejects.toMatchObject({ code: "not_found" });
});

test("secrets reach their own project's runs, and are stored only sealed", async () => {
  const stack = await startStack();
  const { client } = stack;
  await client.projects.setSecret("default", "KEY", { value: "first value" });
  await client.projects.setSecret("default", "KEY", { value: "two\nlïnes" });
  await client.projects.setSecret("default", "Authorization", { value: "Bearer opaque", use: "header" });
  await expect(
    client.projects.setSecret("default", "X", { value: "a\r\nB: c", use: "header" }),
  ).rejects.toThrow(/one line/);

  const { task } = await finishedRun(stack, { build: HELLO }, RESULT);
  expect(task).toMatchObject({ env: { KEY: "two\nlïnes" }, headers: { Authorization: "Bearer opaque" } });
  const theirs = await finishedRun(
    stack,
    { build: HELLO },
    RESULT,
    (await stack.account("b@example.com")).client,
  );
  expect(JSON.stringify(theirs.task)).not.toContain("opaque");
  expect(JSON.stringify(await client.projects.listSecrets("default"))).toMatch(
    /^(?!.*opaque).*Authorization.*KEY/,
  );
  expect(await everythingStored(stack)).not.toMatch(
    new RegExp(`opaque|${Buffer.from("opaque").toString("hex")}`),
  );

  await stack.restartApi(undefined, { serviceKey: "another key" });
  const { id } = await client.createRun({ build: await finishedBuild(stack) });
  expect(await (await stack.enrol("run")).api.claim(id)).toEqual({ answer: "gone" });
  expect((await client.getRun(id)).error?.message).toMatch(/another key.*Set it again/);
});

test("a secret that is set again keeps its use, and one that is pasted loses the white space around it", async () => {
  const stack = await startStack();
  const set = stack.client.projects.setSecret.bind(stack.client.projects, "default");
  const pem = "-----BEGIN KEY-----\nabcd\n-----END KEY-----\n";
  await set("NPM", { value: "first value", use: "build" });
  await set("NPM", { value: " second value\r\n" });
  await set("SSH", { value: pem, use: "build" });
  await set("registry.example", { value: "me:first", use: "registry" });
  await set("registry.example", { value: "me:second\n" });
  await set("Authorization", { value: "Bearer opaque ", use: "header" });
  await set("KEY", { value: "\ufeffpasted\u00a0\t" });
  await expect(set("registry.example", { value: "no login" })).rejects.toThrow(/USER:PASSWORD/);
  await expect(set("Authorization", { value: "two\nlines" })).rejects.toThrow(/one line/);
  await expect(set("SHORT", { value: " ab  " })).rejects.toThrow(/4 characters/);

  const { id } = await stack.client.createBuild(HELLO);
  expect((await take((await stack.enrol("build")).api, id)).task).toMatchObject({
    secrets: { NPM: "second value", SSH: pem },
    registries: { "registry.example": "me:second" },
  });
  const { task } = await finishedRun(stack, { build: HELLO }, RESULT);
  expect(task).toEqual(
    expect.objectContaining({ env: { KEY: "pasted" }, headers: { Authorization: "Bearer opaque" } }),
  );
  await set("NPM", { value: "third value", use: "env" });
  expect(await stack.client.projects.listSecrets("default")).toContainEqual(
    expect.objectContaining({ name: "NPM", use: "env" }),
  );
});
