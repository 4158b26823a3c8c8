/** Every route in the OpenAPI document, tried by everyone who should not get through. */
import { expect, test } from "vitest";
import { withToken } from "./test/callers.ts";
import { everythingStored, finishedRun, HELLO, httpResult, take } from "./test/jobs.ts";
import { type Stack, shareServers, startStack } from "./test/stack.ts";

shareServers();

/** In every private thing that the owner has. */
const MARK = "confidential";
const PROJECT = "guarded";

/** Stated here, so that no route can open itself to the world by a slip in its own declaration. */
const OPEN = [
  ...["checkHealth", "getOpenApi", "getConfigSchema", "getSubmitBundle", "listCatalog"],
  ...["getSession", "signUp", "signIn", "signOut", "checkInvitation", "signInWithGitHub", "returnFromGitHub"],
  ...["getSharedRun", "exportSharedSamples", "getSharedLog", "getSharedImage"],
  ...["listBoards", "getApplicationBoard", "getKernelBoard", "getBadge"],
];
/** Another user gets through to these, which show only their own things, or the service's totals. */
const OWN = [
  "listProjects",
  "createProject",
  "listTokens",
  "createToken",
  "changePassword",
  "getMetrics",
  "getLimits",
];

interface Route {
  method: string;
  path: string;
  operationId: string;
  "x-access": string;
  parameters?: { name: string; in: string }[];
}

async function routesOf({ url }: Stack): Promise<Route[]> {
  const { paths } = await (await fetch(`${url}/api/v1/openapi.json`)).json();
  return Object.entries<Record<string, Route>>(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, route]) => ({ ...route, path, method: method.toUpperCase() })),
  );
}

/** An owner who is not the admin, with one of everything, and a run whose link was withdrawn. */
async function furnish(stack: Stack) {
  const owner = await stack.account(`${MARK}@example.com`);
  const { client } = owner;
  await client.projects.create(PROJECT);
  client.switchTo(PROJECT);
  await client.projects.setSecret(PROJECT, MARK, { value: MARK });
  const upload = await client.upload(new Blob([MARK]), { name: MARK });
  const build = { input: { upload: upload.id }, settings: { env: { A: MARK } }, revision: { branch: MARK } };
  const run = await finishedRun(
    stack,
    { build },
    httpResult({ unikernel: 76543.21, linux: 100 }, { warnings: [MARK] }),
    client,
  );
  const { slug } = await client.publishRun(run.id, { listed: true, showLog: true, showImage: true });
  await client.unpublishRun(run.id);
  const token = await client.accounts.createToken({ name: MARK });
  const [series] = await client.history.listSeries();
  await stack.sql("insert into sboms (build_id, document) values ($1, $2)", [run.build.id, `"${MARK}"`]);
  const [matrix] = await stack.sql(
    "insert into matrices (build_id, hypervisors) values ($1, '{}') returning id",
    [run.build.id],
  );
  const ids: Record<string, string> = { tokens: token.id, builds: run.build.id, matrices: matrix.id };

  const values: Record<string, unknown> = {
    ...{ project: PROJECT, slug, name: MARK, email: `${MARK}@example.com`, series: series?.id },
    ...{ attempt: 1, sha256: upload.sha256, suite: "http", suiteVersion: 1 },
    ...{ hardware: series?.hardware, accelerator: series?.accelerator },
  };
  function urlOf({ path, parameters = [] }: Route) {
    const id = ids[String(path.split("/")[3])] ?? run.id;
    const filled = path.replace(/\{(\w+)\}/g, (_, name) =>
      String({ ...values, id }[name as "id"] ?? expect.fail(name)),
    );
    const query = parameters.filter((it) => it.in === "query" && it.name in values);
    return `${stack.url}${filled}?${new URLSearchParams(query.map(({ name }) => [name, String(values[name])]))}`;
  }
  return { owner, run, upload, series, urlOf };
}

test("no route gives or changes anything private for one who has no right to it", async () => {
  const stack = await startStack();
  const { owner, urlOf } = await furnish(stack);
  const { accounts, projects } = owner.client;
  const tokenOf = async (request: object) =>
    withToken(stack.url, (await accounts.createToken({ name: "t", ...request })).token);

  const revoked = await accounts.createToken({ name: "revoked", scope: "manage" });
  await accounts.revokeToken(revoked.id);
  const expired = await tokenOf({ name: "expired", scope: "manage" });
  await stack.sql("update tokens set expires_at = now() where name = 'expired'");
  const viewer = await stack.account("viewer@example.com");
  await projects.setMember(PROJECT, { email: "viewer@example.com", role: "viewer" });
  await projects.create("elsewhere");

  const unknown = { stranger: { fetch }, revoked: withToken(stack.url, revoked.token), expired };
  const outsiders = { "another user": await stack.account("other@example.com"), "the admin": stack };
  const readers = { "a read-only token": await tokenOf({ scope: "read" }), viewer };
  const elsewhere = await tokenOf({ scope: "manage", project: "elsewhere" });
  const writer = await tokenOf({ scope: "write", project: PROJECT });

  const routes = await routesOf(stack);
  expect(
    routes
      .filter((route) => route["x-access"] === "anyone")
      .map((route) => route.operationId)
      .sort(),
  ).toEqual(OPEN.toSorted());
  const snapshot = async () => {
    await stack.sql("update tokens set used_at = null");
    return (await everythingStored(stack)).split("\n").sort();
  };
  const before = await snapshot();

  for (const route of routes) {
    const { method, operationId: id, "x-access": access } = route;
    async function attempt(who: string, caller: { fetch: typeof fetch }, statuses?: number[]) {
      const response = await caller.fetch(urlOf(route), { method, redirect: "manual" });
      const text = await response.text();
      if (statuses) expect.soft(statuses, `${id} as ${who}: ${text}`).toContain(response.status);
      return text;
    }
    async function learnsNothing(...args: Parameters<typeof attempt>) {
      expect
        .soft(await attempt(...args), `${id} as ${args[0]}`)
        .not.toMatch(new RegExp(`${MARK}|765×|76543\\.2`));
    }
    const refusal = (status: number) =>
      OPEN.includes(id) ? undefined : [access === "worker" ? 401 : status];

    for (const [who, caller] of Object.entries(unknown)) await learnsNothing(who, caller, refusal(401));
    for (const [who, caller] of Object.entries(outsiders)) {
      if (access === "admin" && caller === stack) continue;
      await learnsNothing(
        who,
        caller,
        OWN.includes(id) ? undefined : refusal(access === "admin" ? 403 : 404),
      );
    }
    if (access === "anyone" || access === "user") continue;
    const isAboutAccount = access === "account" || access === "admin";
    await learnsNothing("another project's token", elsewhere, refusal(isAboutAccount ? 403 : 404));
    for (const [who, caller] of Object.entries(readers)) {
      // That readers get through shows that the refusals above were of requests that could have worked.
      // The image here is no real one, so it makes no disk and cannot be inspected.
      const status = ["getDisk", "inspectBuild"].includes(id) ? 422 : 200;
      if (access === "read") await attempt(who, caller, [status]);
      else if (caller !== viewer || !isAboutAccount) await learnsNothing(who, caller, refusal(403));
    }
    if (access === "read") expect.soft(method, id).toBe("GET");
    else if (access !== "write") await learnsNothing("a write token", writer, refusal(403));
  }
  expect(await snapshot()).toEqual(before);
});

test("another project's ids are of no use inside one's own", async () => {
  const stack = await startStack();
  const { run, upload, series } = await furnish(stack);
  const { client } = stack;
  const attempts = [
    () => client.createRun({ build: run.build.id }),
    () => client.createRun({ build: HELLO, base: run.build.id }),
    () => client.createBuild({ input: { upload: upload.id } }),
    () => client.createBuild({ ...HELLO, files: [{ upload: upload.id, path: "/a" }] }),
    () => client.history.listPoints({ series: String(series?.id) }),
    () => client.accounts.createToken({ name: "t", project: PROJECT }),
  ];
  for (const attempt of attempts)
    await expect(attempt(), String(attempt)).rejects.toMatchObject({ code: "not_found" });
  expect((await client.listRuns({ build: run.build.id })).items).toEqual([]);
  expect((await client.listBuilds({ name: MARK })).items).toEqual([]);
});

test("an event stream ends with its reader's rights", async () => {
  const stack = await startStack();
  const { id: tokenId, token } = await stack.client.accounts.createToken({ name: "t", scope: "read" });
  const { id } = await stack.client.createBuild(HELLO);
  const attempt = await take((await stack.enrol("build")).api, id);
  const events = withToken(stack.url, token).client.watchBuild(id);
  expect((await events.next()).value).toMatchObject({ event: "state" });
  await stack.client.accounts.revokeToken(tokenId);
  await attempt.heartbeat({ linesBefore: 0, lines: [MARK] });
  await expect(events.next()).rejects.toMatchObject({ code: "unauthorized" });
});
