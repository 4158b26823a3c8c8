// Rebuilds a Python image of at least 250 MiB after a one-line edit, and prints what that took.

import { randomBytes } from "node:crypto";
import { appendFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { afterAll, expect, test } from "vitest";
import { cliPath } from "../../host/paths.ts";
import { prepareFastApi } from "../test/apps.ts";
import { isolateCache, startRegistry, textIn } from "../test/containers.ts";
import { scratch } from "../test/fixtures.ts";

const MIB = 2 ** 20;
const cache = isolateCache();
const registry = await startRegistry();
afterAll(() => registry.stop());

test("an edit of the app runs only the last COPY again", { timeout: 900_000 }, async () => {
  // The real image is smaller than the goal's, so its base gets more files of a Python module's usual size.
  const modules = Array.from({ length: 5000 }, (_, index) => [
    `/usr/lib/python3/dist-packages/ballast/${index % 100}/${index}.py`,
    randomBytes(10_000).toString("hex"),
  ]);
  const folder = await prepareFastApi(registry, Object.fromEntries(modules));
  const path = join(scratch(), "image");
  const env = { UNIKILN_BUILD_CACHE: cache, UNIKILN_BUILD_MIRROR: registry.host };
  const build = () => execa(cliPath, ["build", folder, "-o", path], { env });

  const first = await build();
  expect(first.stderr).toContain("Successfully installed");
  expect(statSync(path).size).toBeGreaterThan(250 * MIB);
  const seconds = [];
  for (const edit of [1, 2, 3]) {
    appendFileSync(join(folder, "app/main.py"), `# Edit ${edit}\n`);
    const { stderr, durationMs } = await build();
    expect(stderr).not.toContain("Successfully installed");
    seconds.push((durationMs / 1000).toFixed(1));
  }
  expect(await textIn({ path }, "app/app/main.py")).toContain("# Edit 3");
  const size = (statSync(path).size / MIB).toFixed(0);
  console.log(
    `${size} MiB: ${(first.durationMs / 1000).toFixed(0)} s at first, then ${seconds.join(", ")} s`,
  );
});
