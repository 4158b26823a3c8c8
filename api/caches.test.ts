/** What the API tells builders of their caches, through the real loop. A folder's name stands for its files. */
import { randomUUID } from "node:crypto";
import { expect, test } from "vitest";
import { eventually, finishedBuild, HELLO, take, untilAborted } from "./test/jobs.ts";
import { type Stack, shareServers, startStack } from "./test/stack.ts";

shareServers();

const never = new AbortController().signal;

/** Starts a build in a builder's place. */
async function startBuild(stack: Stack, client = stack.client) {
  const { id } = await client.createBuild(HELLO);
  const { api } = await stack.enrol("build", randomUUID());
  const attempt = await take(api, id);
  return {
    id,
    cache: String("cache" in attempt.task && attempt.task.cache),
    fail: () => attempt.report({ outcome: "failed", error: { code: "build_failed", message: "No." } }),
    obsolete: (...owners: string[]) => api.obsoleteCaches(owners, never),
  };
}

test("a builder forgets a project that was deleted while it was down, and one that is deleted in mid-build", async () => {
  const stack = await startStack();
  const other = (await stack.account("other@example.com")).client;
  const [kept, deleted] = [await startBuild(stack), await startBuild(stack, other)];
  await other.projects.delete("other");

  const owners = new Set(["local", "not a project", kept.cache, deleted.cache]);
  let building: string | undefined;
  const forgottenInUse: string[] = [];
  await stack.startWorker(
    "build",
    ({ cache }, job) => {
      building = String(cache);
      owners.add(building);
      return untilAborted(job).finally(() => {
        building = undefined;
      });
    },
    {
      cachedOwners: async () => [...owners],
      async forgetOwner(owner) {
        if (owner === building) forgottenInUse.push(owner);
        owners.delete(owner);
      },
    },
  );
  await eventually(() => expect([...owners]).toEqual(["local", "not a project", kept.cache]));

  await other.projects.create("later");
  await other.createBuild(HELLO);
  await eventually(() => expect(owners.size).toBe(4));
  await other.projects.delete("later");
  await eventually(() => expect([...owners]).toEqual(["local", "not a project", kept.cache]));
  expect(forgottenInUse).toEqual([]);
});

test("deleting a build retires the cache that may hold it, once no build is using that", async () => {
  const stack = await startStack();
  const { client } = stack;
  const [first, second] = [await finishedBuild(stack), await finishedBuild(stack)];
  const running = await startBuild(stack);

  const unstarted = await client.createBuild(HELLO);
  await client.cancelBuild(unstarted.id);
  await client.deleteBuild(unstarted.id);
  const unchanged = await startBuild(stack);
  await unchanged.fail();
  expect(unchanged.cache).toBe(running.cache);

  await client.deleteBuild(first);
  const next = await startBuild(stack);
  expect(next.cache).not.toBe(running.cache);
  expect(await next.obsolete(running.cache, next.cache)).toEqual([]);
  await running.fail();
  expect(await next.obsolete(running.cache, next.cache)).toEqual([running.cache]);

  // This one was never in the new cache.
  await next.fail();
  await client.deleteBuild(second);
  expect(await next.obsolete(next.cache)).toEqual([]);
  await client.deleteBuild(next.id);
  expect(await next.obsolete(next.cache)).toEqual([next.cache]);
});
