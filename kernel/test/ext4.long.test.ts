/** The tests of kernel/ext4, at the counts that docs/volumes.md states. `cargo test` runs a small share of each. */
import { join } from "node:path";
import { expect, test } from "vitest";
import { runChild } from "../../host/child.ts";
import { rawEnvironment } from "../../host/environment.ts";
import { packageRoot } from "../../host/paths.ts";

test.for([
  ["10,000 power cuts", "every_cut", { UNIKILN_EXT4_CUTS: "10000" }],
  ["50,000 damaged volumes", "no_damage_causes", { UNIKILN_EXT4_MUTATIONS: "50000" }],
  ["400,000 random operations", "random_operations", { UNIKILN_EXT4_SEEDS: "100" }],
] as const)("ext4 passes %s", { timeout: 1_800_000 }, async ([, name, counts]) => {
  const command = ["cargo", "test", "--locked", "--package", "unikiln-ext4", "--test", "volume", name];
  const options = { cwd: join(packageRoot, "kernel"), env: { ...rawEnvironment, ...counts } };
  const { stdout, stderr } = await runChild(command, options);
  expect(stdout, `${stderr}${stdout}`).toContain("ok. 1 passed");
});
