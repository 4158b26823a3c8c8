// Language runtimes give the same output on both targets.

import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { compileGo, compileRust, imageOf, sourceDir } from "./compile.ts";
import { run, TARGETS } from "./run.ts";

describe.each([
  ["static Go", "0", TARGETS],
  ["Go as it builds by default", "1", ["unikernel"]],
])("%s", (_name, cgo, targets) => {
  let image = "";
  beforeAll(async () => {
    image = await imageOf(await compileGo(join(sourceDir, "programs", "runtime.go"), cgo));
  });

  test.each(targets)("on %s", async (target) => {
    const { stdout, status, console } = await run({ image, target });
    expect(stdout.split("\n"), console).toEqual([
      "processors: 1",
      "preemption: true",
      "memory: 240",
      "fault: runtime error: invalid memory address or nil pointer dereference",
      "signal: terminated",
      "deadline: true",
      "files: text",
      "http: 8",
      "profile: true",
      "",
    ]);
    expect(status).toBe(0);
  });
});

describe("Rust", () => {
  let image = "";
  beforeAll(async () => {
    image = await imageOf(await compileRust(join(sourceDir, "programs", "runtime.rs")));
  });

  test.each(TARGETS)("on %s", async (target) => {
    const { stdout, status, console } = await run({ image, target });
    expect(stdout.split("\n"), console).toEqual([
      "processors: 1",
      "threads: 80000",
      "timeout: Err(Timeout)",
      "panic: true",
      "files: text",
      "tcp: some text",
      "udp: 3",
      "",
    ]);
    expect(console).toContain("has overflowed its stack");
    expect(status).toBe(128 + 6);
  });
});
