/** Counts are checked against programs that execute a known number of instructions. */
import { expect, test } from "vitest";
import { RunSettings } from "../../core/config.ts";
import { Result } from "../../core/result.ts";
import { benchmark, PartialRunError } from "../index.ts";
import { failureOf, imageOf, PORT, subject, TARGETS } from "../test/fixtures.ts";
import { figure } from "../test/sample.ts";

async function once(image: string, settings: object, options = {}): Promise<Result> {
  const all = RunSettings.parse({ timeoutSeconds: 180, ...settings });
  return Result.parse(await benchmark({ image, settings: { ...all, pairs: 1 }, ...options }));
}

const near = (value: number, share: number) =>
  expect.toSatisfy((it: number) => Math.abs(it / value - 1) < share);

test("a program's count is its own work and the kernel's, without the boot", async () => {
  const result = await once(await subject("spin", "200000000"), { suite: "run", measure: "instructions" });
  expect(result.metrics.map(({ name }) => name)).toEqual([
    "instructions",
    "program_instructions",
    "kernel_instructions",
    "image_size",
  ]);
  for (const target of TARGETS) {
    const rest = figure(result, "instructions", target) - 200e6;
    expect(rest, target).toBeGreaterThan(0);
    // Linux's boot alone takes a hundred times this.
    expect(rest, target).toBeLessThan(5e6);
    // The C library's start is the program's too.
    expect(figure(result, "program_instructions", target), target).toEqual(near(200e6, 0.001));
  }
});

test("work that a handler adds is counted for each request", { timeout: 300_000 }, async () => {
  const [image, base] = [
    await subject("serve-spinning", "150000"),
    await subject("serve-spinning", "100000"),
  ];
  const result = await once(image, { port: PORT, measure: "instructions" }, { base });
  expect(figure(result, "instructions") - figure(result, "instructions", "base")).toEqual(near(50_000, 0.02));
  expect(result.counting).toMatchObject({ operation: "request" });
  expect(result.timing).toBeUndefined();
});

test("an emulated run has the count beside its headline, unless it measures only time", async () => {
  const image = await imageOf({ catalog: "hello" });
  const settings = { suite: "boot", hypervisor: "qemu-tcg", targets: ["unikernel"] };
  const names = async (more = {}) =>
    (await once(image, { ...settings, ...more })).metrics.map(({ name }) => name);
  expect(await names()).toEqual(["launch_to_start", "instructions", "guest_boot", "image_size"]);
  expect(await names({ measure: "time" })).not.toContain("instructions");
});

test.each([
  [{ suite: "memory" }, /memory suite has no count/],
  [{ hypervisor: "qemu-kvm" }, /qemu-kvm cannot count.*qemu-tcg/],
  [{ hypervisor: "firecracker" }, /firecracker cannot count/],
])("a count with %o is refused", async (settings, words) => {
  const run = once(await imageOf({ catalog: "hello" }), { ...settings, measure: "instructions" });
  await expect(run).rejects.toMatchObject({ code: "invalid_config", message: expect.stringMatching(words) });
});

test("a sample that fails keeps those before it, marked as partial", async () => {
  const error = await failureOf(once(await subject("fail-on-linux"), { suite: "run", measure: "time" }));
  expect(error).toBeInstanceOf(PartialRunError);
  expect(error).toMatchObject({ code: "program_failed", result: { partial: true } });
  expect(Result.parse(error.result).metrics[0]).toMatchObject({
    samples: { unikernel: [expect.any(Number)], linux: [] },
    comparisons: [],
    note: expect.stringContaining("partial"),
  });
});
