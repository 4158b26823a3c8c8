// Inside the nested machine: boots each case through the runner, and writes down what happened.
import { readFileSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { setTimeout } from "node:timers/promises";
import { runChecked, startChild } from "../../../dist/js/host/child.js";
import { benchmark, offeredHypervisors, runImage, withGuest } from "../../../dist/js/runner/index.js";

const LIMIT_SECONDS = 600;
/** How stopping.c ends its greeting. */
const READY = / at [\d.]+\n/;

async function listening(guest) {
  const find = () => guest.console.reports.find(({ event }) => event === "listen");
  const { port } = await guest.until(find, LIMIT_SECONDS * 1000);
  return `http://${guest.address}:${port}`;
}

/** What stopping.c has said once it is ready. */
async function spoken(guest) {
  while (!READY.test(guest.console.text())) {
    guest.throwIfStopped();
    await setTimeout(500);
  }
  return { console: guest.console.text(), nowSeconds: Date.now() / 1000 };
}

/** How often the host's vhost threads have been woken for work. */
async function vhostWakings() {
  const script = "for task in /proc/[0-9]*; do ! grep -qs ^vhost- $task/comm || cat $task/status; done";
  return Number(/^voluntary_ctxt_switches:\s*(\d+)/m.exec(await runChecked(["sh", "-c", script]))?.[1] ?? 0);
}

const ACTIONS = {
  offer: offeredHypervisors,
  run: (options) => runImage({ ...options, timeoutSeconds: LIMIT_SECONDS }),
  bench: ({ image, settings }) => benchmark({ image, settings }),
  serve: ({ path = "/", ...options }) =>
    withGuest({ ...options, reportListeners: true }, async (guest) => {
      const url = `${await listening(guest)}${path}`;
      const run = async (command) => (await guest.run(command, { timeoutMs: LIMIT_SECONDS * 1000 })).stdout;
      const body = await run(["busybox", "wget", "-qO-", url]);
      const load = await run(["wrk", "-t1", "-c4", "-d5s", "--timeout=60s", url]);
      return { body, load, vhostWakings: await vhostWakings() };
    }),
  start: (options) => withGuest(options, spoken),
  shutDown: (options) =>
    withGuest(options, async (guest) => {
      await spoken(guest);
      await runChecked(["xl", "shutdown", "--all"]);
      return { ...(await guest.ended(LIMIT_SECONDS)), ...(await spoken(guest)) };
    }),
  /** Firecracker alone, as a user would start it, since the runner gives it no API. */
  async ctrlAltDel({ image }) {
    const [config, socketPath] = ["/tmp/firecracker.json", "/tmp/firecracker.sock"];
    writeFileSync(config, JSON.stringify({ "boot-source": { kernel_image_path: image }, drives: [] }));
    const child = startChild(["firecracker", "--api-sock", socketPath, "--config-file", config], {
      timeoutMs: 120_000,
    });
    let output = "";
    child.stdout.on("data", (chunk) => {
      const wasReady = READY.test(output);
      output += chunk;
      if (!wasReady && READY.test(output))
        request({ socketPath, method: "PUT", path: "/actions" })
          .on("error", () => {})
          .end('{"action_type":"SendCtrlAltDel"}');
    });
    return { ...(await child.exited), output };
  },
  domains: () => runChecked(["sh", "-c", "xl list; losetup --list"]),
};

const results = {};
for (const [name, { action, image, ...options }] of Object.entries(
  JSON.parse(readFileSync("/opt/work/cases.json", "utf8")),
)) {
  const started = Date.now();
  results[name] = await ACTIONS[action]({ ...options, image: `/opt/images/${image}` }).catch((error) => ({
    error: `${error.message}\n${error.console ?? error.stack}`,
  }));
  console.log(`${name}, after ${Date.now() - started} ms: ${JSON.stringify(results[name]).slice(0, 2000)}`);
}
writeFileSync("/opt/work/results.json", JSON.stringify(results));
