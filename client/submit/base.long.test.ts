/** Which build the real command takes as its base, in the clones that CI makes. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { shareServers } from "../../api/test/stack.ts";
import { setUp } from "./test/repository.ts";

shareServers();

const GATE = "--against main --fail-on-regression --json";

async function setUpCi() {
  const repository = await setUp();
  const { git, submit, cwd } = repository;
  let pipelines = 0;
  const onGitLab = (commit: string, branch: string, more = {}) => ({
    ...{ GITLAB_CI: "true", CI_PIPELINE_ID: String(++pipelines) },
    ...{ CI_COMMIT_SHA: commit, CI_COMMIT_REF_NAME: branch, ...more },
  });
  return {
    ...repository,
    onGitLab,
    /** Checks the commit out. With `depth`, git then sees a clone of that depth with no branches. */
    async job(commit: string, flags: string, env: object, depth?: number) {
      await git("checkout", "--detach", commit);
      const clone = join(cwd, `clone-${++pipelines}`);
      if (depth) {
        await git("init", "--bare", clone);
        await git("--git-dir", clone, "fetch", `--depth=${depth}`, `file://${cwd}`, "HEAD");
        await git("--git-dir", clone, "update-ref", "--no-deref", "HEAD", commit);
      }
      const { exitCode, stdout } = await submit(flags, { ...env, ...(depth && { GIT_DIR: clone }) });
      return { exitCode, ...JSON.parse(stdout) };
    },
  };
}

test("the nearest ancestor that has a build stands in, and a later commit never does", async () => {
  const { stack, git, commit, job, onGitLab } = await setUpCi();
  const commits = [];
  for (const rate of [100, 200, 201, 400]) commits.push(await commit(rate));
  const [first = "", second = "", fork = "", last = ""] = commits;
  await git("switch", "--create", "topic", fork);
  const topic = await commit(150);

  await job(last, "--json", onGitLab(last, "main"));
  for (const depth of [undefined, 1]) {
    expect(await job(first, GATE, onGitLab(first, "main"), depth)).toMatchObject({
      exitCode: 0,
      gate: { status: "no_base" },
    });
  }
  await job(second, "--json", onGitLab(second, "main"));
  expect(await job(topic, GATE, onGitLab(topic, "topic"))).toMatchObject({
    exitCode: 1,
    run: { base: { commit: second } },
    gate: { warnings: [expect.stringContaining(`${fork.slice(0, 8)} has no build`)] },
  });
  expect(await job(topic, `${GATE} --name other`, onGitLab(topic, "topic"))).toMatchObject({
    gate: { status: "no_base" },
  });

  stack.client.switchTo("ci");
  const series = (await stack.client.history.listSeries()).find((it) => it.program === "app" && it.headline);
  const { items } = await stack.client.history.listPoints({ series: String(series?.id), branch: "main" });
  expect(items.map((point) => point.commit)).toEqual([last, second, first, first]);
}, 300_000);

test("a shallow clone still finds the commit that a change is based on", async () => {
  const { cwd, git, commit, job, onGitLab } = await setUpCi();
  const [first, second, third] = [await commit(100), await commit(200), await commit(400)];
  await git("switch", "--create", "topic", first);
  const topic = await commit(101);
  const merge = await git("commit-tree", "-p", first, "-p", topic, "-m", "Merge", `${topic}^{tree}`);
  for (const each of [third, first]) await job(each, "--json", onGitLab(each, "main"));
  const againstFirst = { exitCode: 0, run: { base: { commit: first } }, gate: { warnings: [] } };

  expect(await job(second, GATE, onGitLab(second, "main"), 1), "a push").toMatchObject(againstFirst);

  const mergeRequest = { CI_MERGE_REQUEST_IID: "5", CI_MERGE_REQUEST_DIFF_BASE_SHA: first };
  expect(await job(topic, GATE, onGitLab(topic, "topic", mergeRequest), 1), "GitLab").toMatchObject(
    againstFirst,
  );

  const head = { sha: topic, ref: "topic", repo: null };
  writeFileSync(
    join(cwd, "event.json"),
    JSON.stringify({ pull_request: { number: 5, head, base: { ref: "main" } } }),
  );
  const gitHub = { GITHUB_ACTIONS: "true", GITHUB_EVENT_PATH: "event.json", GITHUB_RUN_ID: "1" };
  expect(await job(merge, GATE, gitHub, 1), "GitHub").toMatchObject(againstFirst);

  expect(await job(topic, GATE, onGitLab(topic, "topic"), 1), "a CI that says nothing").toMatchObject({
    gate: { warnings: [expect.stringContaining("is the clone shallow?")] },
  });
}, 300_000);
