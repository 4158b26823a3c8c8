/** What strangers see of a run with a marker in every input. web/sharing has the same search of a real run, and the pages. */
import { expect, test } from "vitest";
import type { NewRun } from "../core/api.ts";
import type { Result } from "../core/result.ts";
import { finishedRun, HELLO, httpResult } from "./test/jobs.ts";
import { type Stack, shareServers, startStack } from "./test/stack.ts";
import { mark, publishAndSearch } from "./test/strangers.ts";

shareServers();

const SATURATED = "Tuned Linux, Linux: The load generator was saturated, so the true rate may be higher.";
const FAILED = `GET /${mark("warning")} gave 500.`;
const WITHHELD = expect.stringContaining("is not published");

const QUOTING: Partial<Result> = {
  port: 8080,
  request: `GET /?api_key=${mark("request")}`,
  requests: [{ name: mark("mix"), method: "GET", path: `/${mark("mix")}`, weight: 1 }],
  warnings: [FAILED, "Our own words."],
  publicWarnings: ["Our own words."],
  compatibility: { unimplemented: [], missing: [`/${mark("missing")}`] },
  profile: { stacks: [{ stack: mark("stack"), count: 1 }], counts: {} },
  sweep: [
    {
      target: "linux",
      form: mark("form"),
      keepAlive: true,
      points: [{ connections: 1, rate: 1 }],
      failure: { connections: 2, reason: mark("reason") },
    },
  ],
  raw: [
    {
      pair: 0,
      target: "linux",
      commands: [[mark("command")]],
      console: mark("console"),
      output: mark("output"),
    },
  ],
};

async function markedRequest(stack: Stack): Promise<NewRun> {
  const { client } = stack;
  await stack.account(`${mark("member")}@example.com`);
  await client.projects.setMember("default", { email: `${mark("member")}@example.com`, role: "member" });
  await client.projects.setSecret("default", mark("secretname"), { value: mark("secret") });
  const { id: upload } = await client.upload(new Blob([mark("bytes")]), { name: mark("upload") });
  return {
    build: {
      input: { upload },
      name: mark("name"),
      files: [{ upload, path: `/${mark("file")}` }],
      revision: { commit: "abcd1234", branch: mark("branch") },
      secretEnv: { [mark("secretkey")]: mark("secretvariable") },
      settings: {
        args: [mark("argument")],
        env: { [mark("key")]: mark("variable") },
        workdir: `/${mark("workdir")}`,
        user: mark("user"),
        programPath: `/${mark("program")}`,
        dockerfile: mark("dockerfile"),
        target: mark("stage"),
        buildArgs: { A: mark("buildarg") },
        entrypoint: [mark("entrypoint")],
        keep: [`/${mark("keep")}`],
        rules: mark("rules"),
      },
    },
    settings: {
      path: `/${mark("path")}`,
      readyPath: `/${mark("ready")}`,
      headers: { [mark("headername")]: mark("header") },
      body: mark("body"),
      expect: mark("expect"),
      forms: [mark("form")],
      companions: { redis: { seed: mark("seed") } },
    },
  };
}

/** Gives every object in the stored result a field that no schema knows, as a later runner might. */
async function plantUnknownFields({ sql }: Stack, runId: string) {
  const [{ summary }] = await sql("select summary from results where run_id = $1", [runId]);
  const keyedByName = ["samples", "versions", "counts", "hindered"];
  const planted = JSON.stringify(summary, (key, value) =>
    value?.constructor === Object && !keyedByName.includes(key) ? { ...value, later: mark("later") } : value,
  );
  await sql("update results set summary = $1 where run_id = $2", [planted, runId]);
}

test("no route gives a stranger any input, and each box alone gives only what it names", async () => {
  const stack = await startStack();
  const run = await finishedRun(
    stack,
    await markedRequest(stack),
    httpResult({ unikernel: 2, linux: 1 }, QUOTING),
  );
  await stack.sql("update log_lines set text = $1", [mark("log")]);
  await plantUnknownFields(stack, run.id);

  const plain = await publishAndSearch(stack, run);
  expect(plain.leaks).toEqual({});
  expect(plain.answered).toEqual(expect.arrayContaining(["getSharedRun", "exportSharedSamples"]));
  const { result } = await stack.client.published.getRun(plain.slug);
  expect(result).toMatchObject({
    warnings: ["Our own words.", WITHHELD],
    sweep: [{ form: "form-1", failure: { connections: 2 } }],
  });
  expect(result).not.toHaveProperty("port");

  expect((await publishAndSearch(stack, run, "listed")).leaks).toEqual({});
  const [board] = (await stack.client.published.listBoards()).applications;
  expect(board && (await stack.client.published.getApplicationBoard(board)).total).toBe(1);
  expect((await publishAndSearch(stack, run, "showSettings")).leaks).toEqual({
    getSharedRun: ["argument", "form", "key", "variable"],
  });
  expect((await publishAndSearch(stack, run, "showLog")).leaks).toEqual({ getSharedLog: ["log"] });
  // The stand-in for the image holds its build's name.
  expect((await publishAndSearch(stack, run, "showImage")).leaks).toEqual({ getSharedImage: ["name"] });
});

test("a pair shows both commits, and nothing else of its base or of how the replies differ", async () => {
  const stack = await startStack();
  const at = (commit: string) => ({
    ...HELLO,
    name: mark("name"),
    settings: { args: [mark(commit === "aaaa" ? "base" : "argument")] },
    revision: { commit, branch: mark("branch") },
  });
  const { build } = await finishedRun(stack, { build: at("aaaa") }, httpResult({ unikernel: 2, linux: 1 }));
  const difference = { baseline: "base", of: "reply", allowed: true } as const;
  const excerpts = { target: mark("reply"), baseline: mark("reply") };
  const result = httpResult({ unikernel: 1, base: 2 }, { differences: [{ ...difference, excerpts }] });
  const run = await finishedRun(stack, { build: at("bbbb"), base: build.id }, result);
  await plantUnknownFields(stack, run.id);

  const { slug, leaks } = await publishAndSearch(stack, run, "showSettings");
  expect(leaks).toEqual({ getSharedRun: ["argument"] });
  expect(await stack.client.published.getRun(slug)).toMatchObject({
    commit: "bbbb",
    base: { commit: "aaaa" },
    result: { differences: [difference] },
  });
});

test("a result that does not say which warnings are public shows only those that are known to quote nothing", async () => {
  const stack = await startStack();
  const warnings = [SATURATED, FAILED, `${FAILED} ${SATURATED}`, `${SATURATED} ${FAILED}`];
  const run = await finishedRun(
    stack,
    { build: HELLO },
    httpResult({ unikernel: 2, linux: 1 }, { warnings }),
  );
  const { slug } = await stack.client.publishRun(run.id);
  expect((await stack.client.published.getRun(slug)).result.warnings).toEqual([SATURATED, WITHHELD]);
});
