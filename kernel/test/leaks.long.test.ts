// Nothing that a child process takes may end the guest, or stay taken once the child has ended.

import { describe, expect, test } from "vitest";
import { runImage } from "../../runner/index.ts";
import { areasIn, testAreas } from "./checks.ts";
import { compileC, imageOf, newPath, sourcesIn } from "./compile.ts";
import { debianRoot, shellImage } from "./debian.ts";

describe.each([
  ["linux", 1],
  ["unikernel", 1],
  ["unikernel", 2],
] as const)("on %s with %i vCPUs", (target, cpus) => {
  // An area has a guest to itself, and so all of a run's time.
  for (const area of areasIn("leaks")) {
    describe(area.area, () => {
      testAreas([area], async () => {
        const program = await compileC("checks", [...sourcesIn("harness"), area.path], "musl");
        return {
          image: await imageOf(program, { settings: { cpus } }),
          target,
          memoryMib: 128,
          timeoutSeconds: 800,
        };
      });
    });
  }

  test("stress-ng's chains of vfork end", { timeout: 600_000 }, async () => {
    const image = await shellImage(newPath("image"), await debianRoot("stress"), { settings: { cpus } });
    const env = { COMMAND: "cd /tmp && stress-ng --vforkmany 2 -t 1" };
    const outcome = await runImage({ image, target, env, timeoutSeconds: 120 });
    expect(outcome).toMatchObject({
      status: 0,
      console: expect.stringContaining("successful run completed"),
    });
  });
});
