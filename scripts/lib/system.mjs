// Running commands and saying so. Set-up runs before `npm ci`, so nothing under scripts/ imports a package.

import { spawnSync } from "node:child_process";
import { accessSync, constants, existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";

export const root = fileURLToPath(new URL("../..", import.meta.url));
export const cacheDir = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "unikiln");
export const isCheckout = existsSync(join(root, "kernel", "Cargo.toml"));
export const isRoot = process.getuid?.() === 0;

/** A failure whose message names the cause and the remedy. */
export class SetupError extends Error {}

/** A `quiet` command's output shows only if it fails.
 * @typedef {{ cwd?: string, env?: NodeJS.ProcessEnv, input?: string | Buffer, quiet?: boolean }} Options */

/** Everything goes to standard error, which leaves standard output to `npm pack --json` and its like.
 * @param {string} line */
export function say(line) {
  process.stderr.write(`setup: ${line}\n`);
}

/** @param {string} path @param {number} mode @returns {boolean} */
export function canAccess(path, mode) {
  try {
    accessSync(path, mode);
    return true;
  } catch {
    return false;
  }
}

/** @param {string} name @param {string[]} [otherFolders] @returns {string | undefined} */
export function which(name, otherFolders = []) {
  return [...(process.env.PATH ?? "").split(delimiter).filter(Boolean), "/usr/sbin", "/sbin", ...otherFolders]
    .map((folder) => join(folder, name))
    .find((path) => canAccess(path, constants.X_OK));
}

/** @param {string} folder */
export function putFirstOnPath(folder) {
  process.env.PATH = `${folder}${delimiter}${process.env.PATH}`;
}

/** Runs a command with its output showing, and tells whether it succeeded.
 * @param {string[]} command @param {Options} [options] @returns {boolean} */
export function attempt([program = "", ...args], { cwd = root, env, input, quiet } = {}) {
  const stdin = input === undefined ? "ignore" : "pipe";
  const { status, error, output } = spawnSync(program, args, {
    cwd,
    env: { ...process.env, ...env },
    input,
    stdio: quiet ? [stdin, "pipe", "pipe"] : [stdin, 2, 2],
  });
  if (error) say(`Cannot run ${program}: ${error.message}`);
  else if (quiet && status !== 0) process.stderr.write(output.join(""));
  return status === 0;
}

/** @param {string[]} command @param {Options} [options] */
export function run(command, options) {
  if (!attempt(command, options)) {
    throw new SetupError(`\`${command.join(" ")}\` failed. Put right what it says above, and try again.`);
  }
}

/** A command's standard output, or `undefined` if it fails or does not exist.
 * @param {string[]} command @returns {string | undefined} */
export function outputOf([program = "", ...args]) {
  const { status, stdout } = spawnSync(program, args, { cwd: root, encoding: "utf8" });
  return status === 0 ? stdout.trim() : undefined;
}

/** The command, through sudo unless this is root already.
 * @param {string[]} command @returns {string[]} */
export function asRoot(command) {
  if (isRoot) return command;
  if (!which("sudo")) {
    throw new SetupError(`There is no sudo here. Run \`${command.join(" ")}\` as root, and try again.`);
  }
  say(`This needs root: sudo ${command.join(" ")}`);
  return ["sudo", ...command];
}

/** Whether the first dotted number in `text` is `minimum` or later.
 * @param {string | undefined} text @param {string} minimum @returns {boolean} */
export function isAtLeast(text, minimum) {
  const version = text?.match(/\d+(\.\d+)+/)?.[0];
  return version !== undefined && version.localeCompare(minimum, "en", { numeric: true }) >= 0;
}
