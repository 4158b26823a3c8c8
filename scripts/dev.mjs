// npm run dev [-- FLAG...]: `unikiln up` with those flags, started again each time that its source compiles.
// The pages come from Next.js's development server, which updates them in the browser and outlives each restart.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { root } from "./lib/system.mjs";

/** @typedef {import("node:child_process").ChildProcess} Child */

/** @param {string} line */
const say = (line) => console.error(`dev: ${line}`);

/** @returns {Promise<number>} */
async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  await once(server.close(), "close");
  return port;
}

const pagesPort = String(await freePort());
const env = {
  // Its own data by default, so that a half-written migration cannot reach a service's real database.
  UNIKILN_HOME: join(root, "dist", "dev"),
  ...process.env,
  UNIKILN_PAGES_URL: `http://127.0.0.1:${pagesPort}`,
};

/** @param {string} program Its path in this repository.
 * @param {string[]} args @param {"inherit" | "pipe"} [stdout] @returns {Child} */
function start(program, args, stdout = "inherit") {
  return spawn(join(root, program), args, { cwd: root, env, stdio: ["ignore", stdout, "inherit"] });
}

/** @param {Child | undefined} child */
async function stop(child) {
  if (child?.kill()) await once(child, "exit");
}

// dist/js is about to change behind set-up's back.
rmSync(join(root, "dist", "stamps", "js"), { force: true });
const pages = start("node_modules/.bin/next", ["dev", "web", "--hostname", "127.0.0.1", "--port", pagesPort]);
const compiler = start("node_modules/.bin/tsc", ["--watch", "--preserveWatchOutput", "-p", "."], "pipe");

/** @type {Child | undefined} */
let service;
let isEnding = false;
/** Restarts run one after another, since only one `up` may hold the data. */
let restarts = Promise.resolve();

async function restart() {
  if (service) say("The server's code has changed. Restarting.");
  await stop(service);
  if (!isEnding) service = start("bin/unikiln", ["up", ...process.argv.slice(2)]);
}

if (compiler.stdout) {
  createInterface({ input: compiler.stdout }).on("line", (line) => {
    if (line) console.log(line);
    const errors = /Found (\d+) error/.exec(line)?.[1];
    if (errors === "0") restarts = restarts.then(restart);
    else if (errors) say("The service will restart once that compiles.");
  });
}

// One Ctrl-C often arrives twice, from the terminal and through npm, so the handlers stay.
const interrupted = new Promise((resolve) => {
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => resolve(0));
});
const failures = [pages, compiler].map((child) => once(child, "exit").then(() => 1));
process.exitCode = await Promise.race([interrupted, ...failures]);
isEnding = true;
await restarts;
await Promise.all([service, pages, compiler].map(stop));
