// Runs the checks in stress/ on several processors.

import { describe } from "vitest";
import type { TargetName } from "../../core/config.ts";
import { areasIn, testAreas } from "./checks.ts";
import { compileC, imageOf, sourcesIn } from "./compile.ts";

export function testStress(target: TargetName, cpus: number): void {
  describe(`${cpus} processors on ${target}`, () => {
    testAreas(areasIn("stress"), async () => {
      const program = await compileC(
        "checks",
        [...sourcesIn("harness"), ...sourcesIn("stress")],
        "glibc-pie",
      );
      return { image: await imageOf(program, { settings: { cpus, env: { CPUS: String(cpus) } } }), target };
    });
  });
}
