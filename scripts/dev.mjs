// npm run dev [-- --port N]: `unikiln up` on loopback, started again each time that its source compiles.
// The pages come from Next.js's development server, which updates them in the browser and outlives each restart.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, rmSync, watch } from "node:fs";
import { connect, createServer } from "node:net";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { root } from "./lib/system.mjs";
import { sourceFiles } from "./lib/unit-tests.mjs";

/** @typedef {import("node:child_process").ChildProcess} Child */

/** An editor or git may write several files in a row. */
const SETTLE_MS = 200;
const HOST = "127.0.0.1";
const SOURCE = /(?<!\.test)\.ts$/;

/** @param {string} line */
const say = (line) => console.error(`dev: ${line}`);

/** @param {import("node:net").Server} server @param {number} port @returns {Promise<number>} */
async function listen(server, port) {
  await once(server.listen(port, HOST), "listening");
  return /** @type {import("node:net").AddressInfo} */ (server.address()).port;
}

/** @returns {Promise<number>} */
async function freePort() {
  const server = createServer();
  return listen(server, 0).finally(() => server.close());
}

const [pagesPort, apiPort] = [await freePort(), await freePort()];

// A page gets its updates by a WebSocket to its own address, and the API passes on no WebSocket. So this stands in
// front, and gives Next.js that one connection and the API all others.
const front = createServer((browser) => {
  browser.on("error", () => browser.destroy());
  browser.once("data", (head) => {
    const upstream = connect(String(head).startsWith("GET /_next/hmr") ? pagesPort : apiPort, HOST);
    upstream.write(head);
    pipeline(browser, upstream, browser, () => browser.destroy());
  });
});

/** @returns {Promise<number>} */
async function openFront() {
  try {
    const { values } = parseArgs({ options: { port: { type: "string", default: "7070" } } });
    return await listen(front, Number(values.port));
  } catch (error) {
    say(`${/** @type {Error} */ (error).message}. To choose the port: npm run dev -- --port 9000`);
    process.exit(1);
  }
}

const env = {
  // Its own data by default, so that a half-written migration cannot reach a service's real database.
  UNIKILN_HOME: join(root, "dist", "dev"),
  ...process.env,
  UNIKILN_PUBLIC_URL: `http://${HOST}:${await openFront()}`,
  UNIKILN_PAGES_URL: `http://${HOST}:${pagesPort}`,
};

const ending = new AbortController();
const ended = once(ending.signal, "abort");
// One Ctrl-C often arrives twice, from the terminal and through npm, so the handlers stay.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => ending.abort());

/** @param {string} program Its path in this repository. @param {string[]} args @returns {Child} */
function start(program, args) {
  return spawn(join(root, program), args, { cwd: root, env, stdio: ["ignore", "inherit", "inherit"] });
}

/** @param {Child | undefined} child */
async function stop(child) {
  if (child?.kill()) await once(child, "exit");
}

/** @returns {Promise<boolean>} */
async function compile() {
  const compiler = start("node_modules/.bin/tsc", ["--noEmitOnError", "-p", "."]);
  await Promise.race([once(compiler, "exit"), ended]);
  await stop(compiler);
  return compiler.exitCode === 0 && !ending.signal.aborted;
}

/** Resolves when a source of the server next changes, or this process is to end.
 * `tsc --watch` cannot serve: it fires for any file in the checkout, the service's own logs included. */
async function nextChange() {
  /** @type {{ include: string[] }} */
  const { include } = JSON.parse(readFileSync(join(root, "tsconfig.json"), "utf8"));
  const sources = include.flatMap((folder) => sourceFiles(root, folder)).filter((path) => SOURCE.test(path));
  const watchers = [...new Set(sources.map(dirname))].map((folder) => watch(join(root, folder)));
  await new Promise((resolve) => {
    for (const watcher of watchers)
      watcher.on("change", (_, name) => SOURCE.test(String(name)) && resolve(0));
    ended.then(resolve);
  });
  for (const watcher of watchers) watcher.close();
}

// dist/js is about to change without set-up's knowledge.
rmSync(join(root, "dist", "stamps", "js"), { force: true });
const pages = start("node_modules/.bin/next", ["dev", "web", "--hostname", HOST, "--port", `${pagesPort}`]);
pages.on("exit", () => {
  if (!ending.signal.aborted) process.exitCode = 1;
  ending.abort();
});

/** @type {Child | undefined} */
let service;
while (!ending.signal.aborted) {
  // The watch starts first, so that a change during the compilation is not missed.
  const changed = nextChange();
  if (await compile()) {
    if (service) say("The server's code has changed. Restarting.");
    await stop(service);
    service = start("bin/unikiln", ["up", "--port", `${apiPort}`]);
  } else if (!ending.signal.aborted) say("The service will be started anew once that compiles.");
  await changed;
  await sleep(SETTLE_MS);
}
await Promise.all([service, pages].map(stop));
// A browser may still hold connections open.
process.exit();
