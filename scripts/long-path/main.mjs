// Measures one TCP transfer over a long path, on the unikernel and on Linux. Run `npm run compile` first.
//
//   node scripts/long-path/main.mjs [--runs 3] [--seconds 20] [--milliseconds 50] [--mbit 100] [--loss 0,0.001]
//
// The targets take turns. Each transfer has a guest of its own, and counts from its first byte. None is dropped.

import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { loadavg, tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { root } from "../lib/system.mjs";

const TARGETS = ["unikernel", "linux"];
const DIRECTIONS = { d: "from the guest", u: "to the guest" };
const BOOT_TIMEOUT_MS = 180_000;

const { values: options } = parseArgs({
  options: {
    runs: { type: "string", default: "3" },
    seconds: { type: "string", default: "20" },
    milliseconds: { type: "string", default: "50" },
    mbit: { type: "string", default: "100" },
    loss: { type: "string", default: "0,0.001" },
  },
});
const { buildImage } = await import(join(root, "dist/js/builder/index.js"));
const { withGuest } = await import(join(root, "dist/js/runner/index.js"));

/** @param {string} folder @param {string} name @returns {string} */
function compile(folder, name) {
  const source = join(root, "scripts/long-path", `${name}.c`);
  execFileSync("gcc", ["-O2", "-static", source, "-o", join(folder, name)]);
  return join(folder, name);
}

/** @param {{ image: string, target: string }} machine @param {string[]} client @returns {Promise<number>} */
function measure(machine, [program, ...args]) {
  return withGuest(
    { ...machine, memoryMib: 512, reportListeners: true },
    async (/** @type {any} */ guest) => {
      const isListening = () => guest.console.reports.find((/** @type {any} */ it) => it.event === "listen");
      await guest.until(isListening, BOOT_TIMEOUT_MS);
      const timeoutMs = (Number(options.seconds) + 60) * 1000;
      const { stdout, stderr, exitCode } = await guest.run([program, guest.address, ...args], { timeoutMs });
      if (exitCode !== 0) throw new Error(`The transfer failed: ${stderr}`);
      return Number(stdout);
    },
  );
}

const folder = mkdtempSync(join(tmpdir(), "unikiln-long-path-"));
try {
  const [server, client] = [compile(folder, "server"), compile(folder, "client")];
  const { path: image } = await buildImage({ input: { path: server }, output: join(folder, "server.img") });
  for (const loss of options.loss.split(",")) {
    for (const [direction, words] of Object.entries(DIRECTIONS)) {
      const series = TARGETS.map((target) => ({ target, rates: /** @type {number[]} */ ([]) }));
      for (let run = 0; run < Number(options.runs); run++) {
        const command = [
          client,
          direction,
          options.seconds,
          options.milliseconds,
          options.mbit,
          loss,
          `${run}`,
        ];
        for (const { target, rates } of series) rates.push(await measure({ image, target }, command));
      }
      const figures = series.map(({ target, rates }) => `${target} ${rates.join(", ")}`).join("; ");
      console.log(`Loss ${loss}, ${words}, Mbit/s: ${figures}. Load average ${loadavg()[0]?.toFixed(1)}.`);
    }
  }
} finally {
  rmSync(folder, { recursive: true, force: true });
}
