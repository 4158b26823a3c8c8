/** The real command on the real API, in a real repository. Here an input's bytes are its speed, and no guest is booted. */
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { everythingStored } from "../../api/test/jobs.ts";
import { shareServers } from "../../api/test/stack.ts";
import { packageRoot } from "../../host/paths.ts";
import { setUp } from "./test/repository.ts";

shareServers();

const GATE = "--against main --fail-on-regression";

test("a change is judged against its merge base, and a retry of the job gets the same run", async () => {
  const { stack, cwd, git, commit, submit } = await setUp();
  const forkPoint = await commit(100);
  const first = await submit(`${GATE} --env TOKEN=hunter2`);
  expect(first).toMatchObject({
    exitCode: 0,
    stdout: expect.stringMatching(/Warning: No ancestor.*has a build.*Nothing to compare/s),
  });
  expect((await stack.client.listBuilds({ project: "ci" })).items).toMatchObject([
    { secretFingerprints: { TOKEN: expect.any(String) } },
  ]);
  expect(await everythingStored(stack)).not.toContain("hunter2");
  await git("branch", "topic");
  await commit(400);
  const onMain = JSON.parse((await submit(`${GATE} --json`)).stdout);
  expect(onMain).toMatchObject({
    suite: "http",
    run: { base: { commit: forkPoint } },
    gate: { status: "passed" },
  });

  writeFileSync(join(cwd, "app"), "200");
  expect(await submit(GATE), "an uncommitted change").toMatchObject({ exitCode: 1 });

  await git("switch", "--discard-changes", "topic");
  const head = await commit(50);
  const gitLab = {
    GITLAB_CI: "true",
    CI_COMMIT_SHA: head,
    CI_COMMIT_REF_NAME: "as-gitlab-says",
    CI_PIPELINE_ID: "7",
  };
  const slow = await submit(`${GATE} --format junit`, gitLab);
  expect(slow).toMatchObject({
    exitCode: 1,
    stdout: expect.stringMatching(/failures="1".*<failure .*only 0\.50×/s),
  });
  expect((await submit(`${GATE} --format junit`, gitLab)).stdout).toBe(slow.stdout);
  expect((await stack.client.listRuns({ project: "ci", commit: head })).items).toMatchObject([
    { build: { revision: { branch: "as-gitlab-says" } }, settings: { pairs: 20 } },
  ]);
});

test("what is no regression exits 2, with the remedy", async () => {
  const { commit, submit } = await setUp();
  await commit(100);
  const cases = [
    [/Set UNIKILN_TOKEN/, GATE, { UNIKILN_TOKEN: "" }],
    [/wrong, expired or revoked/, GATE, { UNIKILN_TOKEN: "ukt_wrong" }],
    [/must be even/, "--pairs 7", {}],
    [/There is no base/, "--against nowhere --fail-on-missing-base", {}],
  ] as const;
  for (const [reason, flags, env] of cases) {
    expect(await submit(flags, env)).toMatchObject({
      exitCode: 2,
      stdout: "",
      stderr: expect.stringMatching(reason),
    });
  }
});

test("the Action writes a summary and keeps one comment up to date, and skips a fork", async () => {
  const { stack, cwd, run, git, commit, submit } = await setUp();
  await commit(100);
  await submit("--json");
  await git("switch", "--create", "topic");

  const comments = [{ id: 0, body: "Looks good", user: { type: "User" } }];
  const gitHub = createServer(async (request, response) => {
    const [, path = ""] = String(request.url).split("/repos/team/app/issues/");
    const { body } = (request.method === "GET" ? {} : await json(request)) as { body: string };
    if (request.method === "POST" && path === "5/comments")
      comments.push({ id: comments.length, body, user: { type: "Bot" } });
    if (request.method === "PATCH") Object.assign(comments[Number(path.split("/")[1])] ?? {}, { body });
    response.end(JSON.stringify(comments));
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void gitHub.close());
  await once(gitHub, "listening");

  const { inputs, runs } = parse(readFileSync(join(packageRoot, "action", "action.yml"), "utf8"));
  const step = runs.steps.at(-1);
  async function push(rate: number, repository: string, token: string) {
    const head = { sha: await commit(rate), ref: "topic", repo: { full_name: repository } };
    writeFileSync(join(cwd, "event.json"), JSON.stringify({ pull_request: { number: 5, head } }));
    const given: Record<string, string> = {
      input: "app",
      server: stack.url,
      project: "ci",
      token,
      against: "main",
      "github-token": "t",
      flags: "--pairs=6\n",
    };
    const env = Object.entries<string>(step.env).map(([name, value]) => {
      const input = String(/inputs\.([\w-]+)/.exec(value)?.[1]);
      return [name, given[input] ?? inputs[input].default];
    });
    return run("bash", ["-eo", "pipefail", "-c", step.run], {
      ...Object.fromEntries(env),
      GITHUB_ACTIONS: "true",
      GITHUB_ACTION_PATH: join(packageRoot, "action"),
      GITHUB_API_URL: `http://127.0.0.1:${(gitHub.address() as AddressInfo).port}`,
      GITHUB_EVENT_PATH: "event.json",
      GITHUB_REPOSITORY: "team/app",
      GITHUB_STEP_SUMMARY: "summary.md",
    });
  }

  expect(await push(50, "team/app", stack.token)).toMatchObject({ exitCode: 1 });
  expect(comments[1]?.body).toMatch(/app: regression.*\| Requests per second \| 50\/s \| 100\/s \|/s);
  expect(await push(101, "team/app", stack.token)).toMatchObject({ exitCode: 0 });
  expect(await push(10, "someone/app", "")).toMatchObject({
    exitCode: 0,
    stderr: expect.stringMatching(/^::warning .*Skipped.*fork/m),
  });
  expect(comments.map(({ body }) => body)).toEqual(["Looks good", expect.stringContaining("app: passed")]);
  expect(readFileSync(join(cwd, "summary.md"), "utf8")).toMatch(
    /app: regression.*app: passed.*app: skipped/s,
  );
});
