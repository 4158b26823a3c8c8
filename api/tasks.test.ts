/** What a worker is given: each build's secret variables, and settings that are within the limits. */
import { expect, test } from "vitest";
import type { RunOverrides } from "../core/api.ts";
import { everythingStored, finishedBuild, finishedRun, HELLO, RESULT, take } from "./test/jobs.ts";
import { shareServers, startStack } from "./test/stack.ts";

shareServers();

test("a build's secret variables reach each boot of it, and nothing else", async () => {
  const stack = await startStack();
  const { client } = stack;
  await client.projects.setSecret("default", "SHARED", { value: "the project's" });
  const own = (TOKEN: string) => ({ SHARED: "the project's", TOKEN });
  const first = await finishedRun(stack, { build: { ...HELLO, secretEnv: { TOKEN: "hunter1" } } }, RESULT);
  const paired = await finishedRun(
    stack,
    { build: { ...HELLO, secretEnv: { TOKEN: "hunter2" } }, base: first.build.id },
    RESULT,
  );
  const both = { env: own("hunter2"), baseEnv: own("hunter1") };
  expect(paired.task).toMatchObject(both);
  for (const build of [paired.build.id, { ...HELLO, repeats: paired.build.id }])
    expect((await finishedRun(stack, { build, base: paired.base?.id }, RESULT)).task).toMatchObject(both);

  const inTheClear = { ...HELLO, repeats: first.build.id, settings: { env: { TOKEN: "none" } } };
  expect((await client.createBuild(inTheClear)).secretFingerprints).toEqual({});
  const another = { input: { reference: "other:1" }, repeats: first.build.id };
  await expect(client.createBuild(another)).rejects.toThrow(/another input/);
  const stranger = await stack.account("other@example.com");
  await expect(stranger.client.createBuild({ ...HELLO, repeats: first.build.id })).rejects.toMatchObject({
    code: "not_found",
  });

  const shown = JSON.stringify([await client.listRuns(), await client.history.listSeries()]);
  expect(shown).toContain("TOKEN");
  expect(shown + (await everythingStored(stack))).not.toMatch(/hunter|68756e746572/);
});

test("the memory limit holds for an input's own setting, and for the default", async () => {
  const stack = await startStack({ limits: { memoryMib: 256 } });
  const { client } = stack;
  const [builder, runner] = [
    await stack.enrol("build", "elsewhere"),
    await stack.enrol("run", "here", ["qemu-microvm", "qemu-tcg"]),
  ];
  async function claim(runDefaults: RunOverrides, settings: RunOverrides = {}) {
    const run = await client.createRun({ build: HELLO, settings });
    const building = await take(builder.api, run.build.id);
    expect(building.task).toMatchObject({ guests: { maxMemoryMib: 256 } });
    await building.sendImage(import.meta.filename);
    await building.report({ outcome: "built", runDefaults });
    const reply = await runner.api.claim(run.id);
    if (reply.answer === "granted")
      await runner.api.attempt(run.id, 1).report({ outcome: "measured", result: RESULT });
    return { reply, run: await client.getRun(run.id) };
  }

  const greedy = await claim({ memoryMib: 1024 });
  expect(greedy).toMatchObject({
    reply: { answer: "gone" },
    run: { state: "failed", error: { message: expect.stringContaining("UNIKILN_MAX_MEMORY_MIB") } },
  });
  const { id } = greedy.run.build;
  await expect(client.createRun({ build: id })).rejects.toThrow(/256 MiB/);
  await expect(client.createMatrix(id, {})).rejects.toThrow(/256 MiB/);
  expect((await claim({ memoryMib: 1024 }, { memoryMib: 128 })).reply).toMatchObject({
    task: { settings: { memoryMib: 128 } },
  });
  expect((await claim({})).reply).toMatchObject({ task: { settings: { memoryMib: 256 } } });
});

test("a load command needs a build of its own project, whose image the runner is then given", async () => {
  const stack = await startStack();
  const { client } = stack;
  const command = { load: "./load", metrics: { ops: "(\\d+)" } };
  await expect(client.createRun({ build: HELLO, settings: command })).rejects.toThrow(/`loadBuild`/);
  const loadBuild = await finishedBuild(stack);
  const request = { build: HELLO, settings: { ...command, loadBuild } };
  const { task } = await finishedRun(stack, request, RESULT);
  expect(task).toMatchObject({ loadImage: { sha256: (await client.getBuild(loadBuild)).image?.sha256 } });

  const stranger = await stack.account("other@example.com");
  await expect(stranger.client.createRun(request)).rejects.toMatchObject({ code: "not_found" });
  const unfinished = { ...command, loadBuild: (await client.createBuild(HELLO)).id };
  await expect(client.createRun({ build: HELLO, settings: unfinished })).rejects.toThrow(/has no image/);
});
