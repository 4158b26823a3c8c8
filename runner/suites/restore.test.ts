import { expect, test, vi } from "vitest";
import { RunSettings } from "../../core/config.ts";
import { benchmark } from "../index.ts";
import { failureOf, imageOf, PORT, program, TARGETS } from "../test/fixtures.ts";

const settings = (more) => ({ ...RunSettings.parse({ suite: "restore", ...more }), pairs: 1 });

test("both targets are sampled from a restored guest, which boots no kernel", async () => {
  const image = await imageOf({ path: program("visits") });
  const result = await benchmark({ image, settings: settings({ port: PORT, allowDifference: true }) });
  const [answer, resume] = result.metrics;
  expect([answer.name, resume.name]).toEqual(["launch_to_answer", "launch_to_resume"]);
  for (const target of TARGETS) expect(answer.samples[target][0]).toBeGreaterThan(resume.samples[target][0]);
  expect(result.raw.map(({ target }) => target)).toEqual(TARGETS);
  for (const { commands, console } of result.raw) {
    expect(commands[0]).toContain("-incoming");
    expect(commands[0]).not.toContain("-kernel");
    expect(console).not.toContain("listening");
  }
});

test("a program that ends, and a target that is no guest, are refused", async () => {
  const ends = benchmark({ image: await imageOf({ catalog: "hello" }), settings: settings() });
  expect((await failureOf(ends)).message).toContain("only a server is saved");
  const image = await imageOf({ path: program("visits") });
  vi.stubEnv("UNIKILN_HOST_TARGETS", "1");
  const native = benchmark({ image, settings: settings({ port: PORT, targets: ["unikernel", "native"] }) });
  await expect(native).rejects.toThrow(/target .* cannot be saved/);
});
