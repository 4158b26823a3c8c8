// The GitHub Action. It runs from a bare checkout, so it imports only Node's own modules.
// It downloads `unikiln submit` from the service, whose version the command then matches, and runs it.

import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";

/** `submit` keeps 1 for a regression. */
const EXIT_FAILED = 2;
const WAITS_SECONDS = [1, 2, 4, 8, 15, 30];
const TIMEOUT_MS = 60_000;

const { env } = process;

/** @param {string} name @returns {string} */
const input = (name) => env[`INPUT_${name.toUpperCase()}`]?.trim() ?? "";

/** Tries again after each wait while the service is away. Returns the file's path.
 * @param {string} server @param {number[]} waitsSeconds @returns {Promise<string>} */
async function download(server, [wait, ...laterWaits]) {
  if (!/^https?:\/\/[^@]+$/i.test(server) || !URL.canParse(server))
    throw new Error("Set `server` to the service's address, such as https://unikiln.example.com.");
  const url = new URL("/api/v1/unikiln-submit.mjs", server);
  const response = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS) }).catch(() => undefined);
  const code = await response?.text().catch(() => undefined);
  if (!response || code === undefined || response.status >= 500 || response.status === 429) {
    if (wait === undefined) throw new Error(`Unikiln does not answer at ${url.origin}.`);
    console.error(`Unikiln does not answer. Trying again in ${wait} s.`);
    await sleep(wait * 1000);
    return download(server, laterWaits);
  }
  if (!response.ok || !response.headers.get("content-type")?.startsWith("text/javascript"))
    throw new Error(
      `${url} is not Unikiln's client. Check the address, and upgrade the service if it is 0.1.0.`,
    );
  const path = join(mkdtempSync(join(env.RUNNER_TEMP || tmpdir(), "unikiln-")), "unikiln-submit.mjs");
  writeFileSync(path, code);
  return path;
}

/** @returns {string[]} */
function submitArguments() {
  const [against, threshold, gates] = [input("against"), input("threshold"), input("fail-on-regression")];
  if (!/^(true|false|)$/i.test(gates)) throw new Error("Set `fail-on-regression` to true or false.");
  return [
    input("input"),
    "--github",
    against && `--against=${against}`,
    against && /true/i.test(gates) ? "--fail-on-regression" : "",
    threshold && `--threshold=${threshold}`,
    ...input("flags").split(/\r?\n/),
  ].filter((argument) => argument.trim() !== "");
}

/** @returns {Promise<void>} */
async function main() {
  const [server, token, ownCopy] = [input("server"), input("token"), input("client")];
  const args = submitArguments();
  // A fork gets no secrets, and the service's address may be one too.
  const mayBeFork = !token && env.GITHUB_EVENT_NAME === "pull_request";
  const client = ownCopy
    ? resolve(ownCopy)
    : await download(server, mayBeFork ? [] : WAITS_SECONDS).catch((error) => {
        if (!mayBeFork) throw error;
      });
  if (!client) {
    console.error(
      "::warning title=Unikiln::Skipped: There is no token, as in a fork, so nothing was measured.",
    );
    return;
  }
  Object.assign(env, {
    UNIKILN_SERVER: server,
    UNIKILN_PROJECT: input("project"),
    UNIKILN_TOKEN: token,
    GITHUB_TOKEN: input("github-token"),
  });
  // It runs in this process, so that the signal of a cancelled job reaches it.
  process.argv = [process.execPath, client, ...args];
  await import(pathToFileURL(client).href);
}

await main().catch((error) => {
  console.error(`unikiln: ${error.message}`);
  process.exitCode = EXIT_FAILED;
});
