/** What the pages need to find a job, and to say where it came from. */
import { expect, test } from "vitest";
import type { RunQuery } from "../core/api.ts";
import { openSession, post } from "./test/callers.ts";
import { finishedBuild, finishedRun, HELLO, httpResult, RESULT, take } from "./test/jobs.ts";
import { shareServers, startStack } from "./test/stack.ts";

shareServers();

test("runs are found by part of their name, their suite and their hypervisor", async () => {
  const stack = await startStack();
  const { client } = stack;
  const named = (name: string) => ({ ...HELLO, name });
  await finishedRun(stack, { build: named("Shop 100%") }, httpResult({ unikernel: 2, linux: 1 }));
  await finishedRun(stack, { build: named("workshop"), settings: { hypervisor: "qemu-q35" } }, RESULT);
  await client.createRun({ build: named("waiting"), settings: { suite: "http" } });
  const found = async (query: Partial<RunQuery>) =>
    (await client.listRuns(query)).items.map(({ build }) => build.name);

  expect(await found({ search: "sHOP" })).toEqual(["workshop", "Shop 100%"]);
  expect(await found({ search: "%" })).toEqual(["Shop 100%"]);
  expect(await found({ suite: "http" })).toEqual(["waiting", "Shop 100%"]);
  expect(await found({ hypervisor: "qemu-q35" })).toEqual(["workshop"]);
  expect(await found({ search: "shop", suite: "run", hypervisor: "qemu-microvm" })).toEqual([]);
});

test("the queue says who started each job, its commit, its worker, and that it is drained", async () => {
  const stack = await startStack();
  const revision = { commit: "abcd1234", branch: "main" };
  const { build, startedBy } = await stack.client.createRun({ build: { ...HELLO, revision } });
  expect([startedBy, build.startedBy]).toEqual(["admin@example.com", "admin@example.com"]);
  await take((await stack.enrol("build", "attic")).api, build.id);
  expect(await stack.client.history.getQueue()).toMatchObject({
    draining: false,
    jobs: [
      { kind: "build", startedBy, revision, worker: { name: "worker 1", machine: "attic" } },
      { kind: "run", startedBy, revision, worker: null },
    ],
  });
  await stack.sql("update service set draining = true");
  expect((await stack.client.history.getQueue()).draining).toBe(true);
});

test("a matrix outlasts its runs, and goes with its build", async () => {
  const stack = await startStack();
  const { client } = stack;
  const build = await finishedBuild(stack);
  await stack.enrol("run", "here", ["qemu-microvm", "qemu-tcg", "xen-pvh"]);
  const [first, second] = (await client.createMatrix(build, {})).items;
  await Promise.all([client.cancelRun(first.id), client.cancelRun(second.id)]);
  await client.deleteRun(first.id);
  expect(await client.getMatrix(first.matrix)).toMatchObject({
    hypervisors: ["qemu-tcg", "xen-pvh"],
    runs: [{ id: second.id, hypervisor: "xen-pvh", matrix: first.matrix }],
  });
  await client.deleteBuild(build);
  await expect(client.getMatrix(first.matrix)).rejects.toThrow(/no matrix/);
});

test("only an upload that is a Dockerfile can be read back", async () => {
  const { client } = await startStack();
  async function readBack(name: string, content: BlobPart) {
    const upload = await client.upload(new Blob([content]), { name });
    return client.getDockerfile((await client.createBuild({ input: { upload: upload.id } })).id);
  }
  expect(await readBack("Dockerfile", Buffer.from("\ufeffFROM scratch\n", "utf16le"))).toBe("FROM scratch\n");
  expect(await readBack("Dockerfile.zip", "PK\x03\x04\0")).toBeNull();
  expect(await readBack("run.sh", "#!/bin/sh")).toBeNull();
});

test("blank names are refused, and so is a header that frames the request", async () => {
  const stack = await startStack();
  const { client } = stack;
  const { id } = await finishedRun(stack, { build: HELLO }, RESULT);
  await expect(client.publishRun(id, { title: " \u200b " })).rejects.toThrow(/must not be blank/);
  await expect(client.accounts.createToken({ name: "  " })).rejects.toThrow(/must not be blank/);
  await expect(client.createBuild({ ...HELLO, name: "  " })).rejects.toThrow(/must not be blank/);
  await expect(
    client.projects.setSecret("default", "Content-Length", { use: "header", value: "1234" }),
  ).rejects.toThrow(/frames the request/);
  expect(await client.projects.listSecrets("default")).toEqual([]);
});

test("a run that a header secret keeps off the boards is told so", async () => {
  const stack = await startStack();
  await stack.client.projects.setSecret("default", "X-Key", { use: "header", value: "sesame" });
  const result = httpResult({ unikernel: 2, linux: 1 }, { standard: false, port: 80 });
  const { id } = await finishedRun(stack, { build: HELLO }, result);
  await expect(stack.client.publishRun(id, { listed: true })).rejects.toThrow(/header secrets \(X-Key\)/);
});

test("an invited address joins a project by its link, and in no other way", async () => {
  const { client, url } = await startStack();
  const password = "a long password";
  const codes = [];
  for (const email of ["linked@example.com", "open@example.com", "withdrawn@example.com"]) {
    codes.push(/invitation=([^&]+)/.exec((await client.accounts.invite(email)).url)?.[1]);
    await client.projects.setMember("default", { email, role: "viewer" });
  }
  const [invitation] = codes;
  expect(await client.accounts.checkInvitation(invitation)).toEqual({ email: "linked@example.com" });
  await openSession(url, { email: "linked@example.com", password, invitation });
  await expect(client.accounts.checkInvitation(invitation)).rejects.toThrow(/has been used/);
  await client.accounts.setSignUp({ open: true });
  expect((await post(url, "/account/sign-up", { email: "open@example.com", password })).ok).toBe(true);
  await client.accounts.withdrawInvitation("withdrawn@example.com");

  expect((await client.projects.listMembers("default")).slice(1)).toEqual([
    { email: "linked@example.com", role: "viewer" },
    { email: "open@example.com", role: "viewer", invited: true },
  ]);
  await expect(
    client.projects.setMember("default", { email: "withdrawn@example.com", role: "viewer" }),
  ).rejects.toThrow(/invite that address/);
});

test("a lack of memory is not met with an offer of more than the limit", async () => {
  const stack = await startStack({ limits: { memoryMib: 256 } });
  const build = await finishedBuild(stack);
  const { api } = await stack.enrol("run");
  for (const [message, remedy] of [
    ["It ran out of memory in a guest of 128 MiB. Give it more memory.", /Give it more memory\.$/],
    [
      "It ran out of memory in a guest of 256 MiB. Give it more memory.",
      /256 MiB\. A guest may have only 256/,
    ],
    ["8 MiB is too little. Give it 256 MiB at the very least.", /at the very least\.$/],
    ["8 MiB is too little. Give it 300 MiB at the very least.", /It needs 300 MiB\. A guest may have only/],
  ]) {
    const { id } = await stack.client.createRun({ build });
    await (await take(api, id)).report({ outcome: "failed", error: { code: "out_of_memory", message } });
    expect((await stack.client.getRun(id)).error.message).toMatch(remedy);
  }
});
