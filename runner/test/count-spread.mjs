// Shows how well the counts of one build agree from boot to boot. docs/method.md has its figures.
// Usage: node runner/test/count-spread.mjs [--busy] INPUT [FLAG...]
// The flags are those of `bench`. With --busy, a loop spins on every core meanwhile.
import { availableParallelism, loadavg } from "node:os";
import { median } from "../../dist/js/core/statistics.js";
import { runChecked, startChild } from "../../dist/js/host/child.js";
import { cliPath } from "../../dist/js/host/paths.js";

const args = process.argv.slice(2).filter((word) => word !== "--busy");
const loops = Array.from({ length: process.argv.includes("--busy") ? availableParallelism() : 0 }, () =>
  startChild(["/bin/sh", "-c", "while :; do :; done"]),
);
const loads = [loadavg()[0]];
const watch = setInterval(() => loads.push(loadavg()[0]), 5000);
const startMs = performance.now();

try {
  const flags = ["--measure", "instructions", "--pairs", "6", "--timeout", "600", "--json"];
  const { metrics, counting, warnings } = JSON.parse(await runChecked([cliPath, "bench", ...flags, ...args]));
  const seconds = Math.round((performance.now() - startMs) / 1000);
  console.log(
    `${args[0]}: ${seconds} s, at a median load average of ${median(loads).toFixed(1)}`,
    counting,
    warnings,
  );
  for (const [target, counts] of Object.entries(metrics[0].samples)) {
    const spread = (100 * (Math.max(...counts) - Math.min(...counts))) / median(counts);
    console.log(
      `${target}: median ${Math.round(median(counts))}, spread ${spread.toFixed(2)}%`,
      counts.map(Math.round),
    );
  }
} finally {
  clearInterval(watch);
  await Promise.all(loops.map((loop) => loop.kill()));
}
