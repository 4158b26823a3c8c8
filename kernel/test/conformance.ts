// Runs the checks in checks/, and those in dynamic/ for a dynamic flavour. UNIKILN_AREAS=A,B chooses some.

import { chmodSync, mkdirSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe } from "vitest";
import type { HypervisorName, TargetName } from "../../core/config.ts";
import { areasIn, testAreas } from "./checks.ts";
import {
  compileC,
  compileLibrary,
  type Flavour,
  imageOf,
  scratchDir,
  sourceDir,
  sourcesIn,
} from "./compile.ts";

export interface Combination {
  flavour: Flavour;
  target: TargetName;
  hypervisor?: HypervisorName;
  /** By default, 1. */
  cpus?: number;
  /** The kernel that has no network and no processes, which gets only the areas that need neither. */
  minimal?: boolean;
  /** Whether the folder in which the checks work is an ext4 volume. */
  onVolume?: boolean;
  /** By default, all. */
  only?: string[];
}

const data = join(scratchDir, "data");

beforeAll(() => {
  mkdirSync(join(data, "folder"), { recursive: true });
  writeFileSync(join(data, "folder", "file"), "in a folder");
  symlinkSync("folder/file", join(data, "link"));
  writeFileSync(join(data, "scratch"), "from the image");
  // As `letter_at` gives them.
  const letters = Uint8Array.from({ length: 3 * 4096 + 100 }, (_, offset) => 97 + (offset % 23));
  writeFileSync(join(data, "letters"), letters);
  chmodSync(join(data, "letters"), 0o640);
  utimesSync(join(data, "letters"), 1234567890, 1234567890);
});

export function testConformance(combination: Combination): void {
  const { flavour, target, hypervisor = "qemu-microvm", cpus = 1, minimal = false, onVolume } = combination;
  const only = process.env.UNIKILN_AREAS?.split(",") ?? combination.only;
  const isDynamic = flavour.includes("dynamic");
  const areas = [...areasIn("checks"), ...(isDynamic ? areasIn("dynamic") : [])].filter(
    ({ area, isMinimal }) => (isMinimal || !minimal) && (only?.includes(area) ?? true),
  );
  if (areas.length === 0) return;

  describe(`${flavour} on ${minimal ? "the minimal kernel" : target}, ${hypervisor}, ${cpus} vCPUs${onVolume ? ", a volume" : ""}`, () => {
    testAreas(areas, async () => {
      const program = await compileC(
        "checks",
        [...sourcesIn("harness"), ...areas.map(({ path }) => path)],
        flavour,
      );
      const files = [{ host: data, guest: "/data" }];
      const env: Record<string, string> = {
        GREETING: "two words=żółć",
        CPUS: String(cpus),
        BUILT_AT: String(Math.floor(Date.now() / 1000)),
      };
      if (isDynamic) {
        const plugin = await compileLibrary(join(sourceDir, "programs", "plugin.c"), flavour);
        files.push({ host: plugin, guest: "/plugins/plugin.so" });
        env.IS_DYNAMIC = "1";
      }
      return {
        image: await imageOf(program, { settings: { env, cpus, network: !minimal }, files }),
        target,
        hypervisor,
        volumes: onVolume ? [{ source: { sizeMib: 1024 }, path: "/tmp" }] : [],
      };
    });
  });
}
