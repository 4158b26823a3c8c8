/** The bundled command and the Action, as a CI job has them: far from any node_modules, with the real API to call. */
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { shareServers } from "../../api/test/stack.ts";
import { packageRoot } from "../../host/paths.ts";
import { startGitHub } from "./test/github.ts";
import { setUp } from "./test/repository.ts";

shareServers();

test("the GitLab example downloads one small file, and gates with it", async () => {
  const { cwd, run, git, commit } = await setUp();
  const page = readFileSync(join(packageRoot, "docs", "ci.md"), "utf8");
  const { script } = parse(String(/## GitLab.*?```yaml\n(.*?)```/s.exec(page)?.[1])).benchmark;
  await git("remote", "add", "origin", ".");
  const job = (hash: string, branch: string) =>
    run("sh", ["-ec", script.join("\n")], {
      CI_DEFAULT_BRANCH: "main",
      CI_COMMIT_SHA: hash,
      CI_COMMIT_REF_NAME: branch,
      CI_PIPELINE_ID: hash,
    });

  expect(await job(await commit(100), "main")).toMatchObject({ exitCode: 0 });
  await git("switch", "--create", "topic");
  expect(await job(await commit(50), "topic")).toMatchObject({ exitCode: 1 });
  expect(readFileSync(join(cwd, "unikiln.xml"), "utf8")).toContain('failures="1"');
  expect(readFileSync(join(cwd, "unikiln-submit.mjs")).length).toBeLessThan(2_000_000);
});

test("the Action writes a summary and keeps one comment up to date, and skips a fork", async () => {
  const { stack, cwd, run, git, commit, submit } = await setUp();
  await commit(100);
  await submit("--json");
  await git("switch", "--create", "topic");
  const gitHub = await startGitHub();
  cpSync(join(packageRoot, "action"), join(cwd, "action"), { recursive: true });
  const { inputs, runs } = parse(readFileSync(join(cwd, "action", "action.yml"), "utf8"));

  let runId = 0;
  async function push(rate: number, chosen: Record<string, string> = {}, repository = "team/app") {
    const head = { sha: await commit(rate), ref: "topic", repo: { full_name: repository } };
    writeFileSync(join(cwd, "event.json"), JSON.stringify({ pull_request: { number: 5, head } }));
    const given: Record<string, string> = {
      input: "app",
      server: stack.url,
      project: "ci",
      token: stack.token,
      against: "main",
      "github-token": "workflow",
      flags: "--pairs=6\r\n\n--path=/a",
      ...chosen,
    };
    const env = Object.keys(inputs).map((name) => [
      `INPUT_${name.toUpperCase()}`,
      given[name] ?? inputs[name].default,
    ]);
    return run(process.execPath, [join("action", runs.main)], {
      ...Object.fromEntries(env),
      GITHUB_ACTIONS: "true",
      GITHUB_API_URL: gitHub.apiUrl,
      GITHUB_EVENT_NAME: "pull_request",
      GITHUB_EVENT_PATH: "event.json",
      GITHUB_REPOSITORY: "team/app",
      GITHUB_RUN_ID: String(++runId),
      GITHUB_STEP_SUMMARY: "summary.md",
      RUNNER_TEMP: cwd,
    });
  }

  expect(await push(50)).toMatchObject({ exitCode: 1 });
  expect(gitHub.bodies()[0]).toMatch(/app: regression.*\| Requests per second \| 50\/s \| 100\/s \|/s);
  expect(await push(90, { threshold: "20%" })).toMatchObject({ exitCode: 0 });
  const skipped = { exitCode: 0, stderr: expect.stringMatching(/^::warning .*Skipped.*fork/m) };
  expect(await push(10, { token: "" }, "someone/app")).toMatchObject(skipped);
  expect(await push(11, { token: "", server: "" }, "someone/app")).toMatchObject(skipped);
  expect(await push(12, { server: gitHub.apiUrl })).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining("is not Unikiln's client"),
  });
  expect(gitHub.bodies()).toEqual([expect.stringContaining("app: passed")]);
  expect(readFileSync(join(cwd, "summary.md"), "utf8")).toMatch(
    /app: regression.*app: passed.*app: skipped/s,
  );
});
