/** The real command on the real API, in a real repository. Here an input's bytes are its speed, and no guest is booted. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { everythingStored } from "../../api/test/jobs.ts";
import { shareServers } from "../../api/test/stack.ts";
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
    [/NAME: VALUE/, "--header nonsense", {}],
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
