import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { keepComment } from "./comment.ts";
import { startGitHub } from "./test/github.ts";

async function setUp(token = "workflow") {
  const gitHub = await startGitHub();
  const pull = { apiUrl: gitHub.apiUrl, repository: "team/app", number: 5, token };
  return {
    ...gitHub,
    report: (subject: string, runId: number, step = "bench") =>
      keepComment(pull, { subject, step, runId }, `${subject} ${runId}`),
    shown: () => gitHub.bodies().map((body) => body.replace(/^<!--.*\n/, "")),
  };
}

test.each(["workflow", "personal"])("a %s token's comment is found on any page", async (token) => {
  const { add, report, shown } = await setUp(token);
  for (let i = 0; i < 200; i++) add("Looks good", "reviewer");
  await report("app", 1);
  await report("app", 2);
  expect(shown().slice(200)).toEqual(["app 2"]);
});

test("a person's copy of the marker is left alone", async () => {
  const { add, bodies, report, shown } = await setUp();
  await report("app", 1);
  add(String(bodies()[0]), "reviewer");
  await report("app", 2);
  expect(shown()).toEqual(["app 2", "app 1"]);
});

test("jobs that race leave one comment, and a late job of an earlier push does not overwrite it", async () => {
  const { report, shown } = await setUp();
  await Promise.all([1, 3, 2].map((runId) => report("app", runId)));
  expect(shown()).toEqual(["app 3"]);
  await report("app", 2);
  expect(shown()).toEqual(["app 3"]);
});

test("renamed inputs of parallel jobs take over their step's comments, and no other's", async () => {
  const { report, shown } = await setUp();
  await report("other", 1, "another step");
  await Promise.all([report("a-1.0", 1), report("b-1.0", 1)]);
  await Promise.all([report("a-1.1", 2), report("b-1.1", 2)]);
  expect(shown().sort()).toEqual(["a-1.1 2", "b-1.1 2", "other 1"]);
});

test("a comment of version 0.1.0 is taken over, and a long one is cut to fit", async () => {
  const { add, report, shown } = await setUp();
  const digest = createHash("sha256").digest("hex").slice(0, 16);
  add(`<!-- unikiln ${digest} -->\nOld`, "github-actions[bot]", "Bot");
  await report("x".repeat(70_000), 1);
  expect(shown()).toEqual([expect.stringMatching(/^x+$/)]);
});
