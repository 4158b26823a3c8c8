// Shows how well the counts of one build agree from boot to boot. docs/method.md has its figures.
// Usage: node runner/test/count-spread.mjs [--busy] INPUT...   With --busy, a loop spins on every core meanwhile.
import { spawnSync } from "node:child_process";
import { availableParallelism, loadavg } from "node:os";
import { parseArgs } from "node:util";
import { median } from "../../dist/js/core/statistics.js";
import { startChild } from "../../dist/js/host/child.js";
import { cliPath } from "../../dist/js/host/paths.js";

const { values, positionals: inputs } = parseArgs({
  options: { busy: { type: "boolean" } },
  allowPositionals: true,
});
const loops = Array.from({ length: values.busy ? availableParallelism() : 0 }, () =>
  startChild(["/bin/sh", "-c", "while :; do :; done"]),
);

for (const input of inputs) {
  const startMs = performance.now();
  const args = ["bench", input, "--measure", "instructions", "--pairs", "6", "--json"];
  const { status, stdout, stderr } = spawnSync(cliPath, args, { encoding: "utf8", maxBuffer: 1 << 28 });
  if (status !== 0) throw new Error(stderr);
  const seconds = Math.round((performance.now() - startMs) / 1000);
  console.log(`${input}: ${seconds} s, at a load average of ${loadavg()[0].toFixed(1)}`);
  for (const [target, counts] of Object.entries(JSON.parse(stdout).metrics[0].samples)) {
    const spread = (100 * (Math.max(...counts) - Math.min(...counts))) / median(counts);
    console.log(`  ${target}: ${Math.round(median(counts))}, greatest less least ${spread.toFixed(2)}%`);
  }
}
await Promise.all(loops.map((loop) => loop.kill()));
