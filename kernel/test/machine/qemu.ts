// probe.c under QEMU alone, with its monitor, so that a test can pause, save and inspect the machine.

import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Duplex } from "node:stream";
import { expect, onTestFinished } from "vitest";
import { type Command, FIRST_EXTRA_FD, runChecked, startChild } from "../../../host/child.ts";
import { Namespace, type Tap } from "../../../host/namespace.ts";
import { compileC, imageOf } from "../compile.ts";

export const PATIENCE = { timeout: 60_000, interval: 10 };

export interface Machine {
  /** The whole lines that the guest has printed so far. */
  lines: string[];
  /** Waits until that many lines match, and gives the matches. */
  matches(pattern: RegExp, count?: number): Promise<RegExpExecArray[]>;
  /** Runs a QMP command. */
  ask<T>(command: string, args?: object): Promise<T>;
  /** Runs a command in the machine's network namespace, and gives its output. */
  runBeside(command: Command): Promise<string>;
  stop(): Promise<void>;
}

let program: Promise<string> | undefined;

export async function probeImage(what: string, network: boolean): Promise<string> {
  program ??= compileC("probe", [join(import.meta.dirname, "probe.c")], "musl");
  return imageOf(await program, { settings: { args: [what], network } });
}

function monitorOn(socket: Duplex): Machine["ask"] {
  const waiting: ((reply: { return?: unknown; error?: unknown }) => void)[] = [];
  createInterface({ input: socket })
    .on("error", () => {})
    .on("line", (line) => /^{"(return|error)"/.test(line) && waiting.shift()?.(JSON.parse(line)));
  return <T>(execute: string, args = {}) =>
    new Promise<T>((resolve, reject) => {
      waiting.push((reply) => (reply.error ? reject(reply.error) : resolve(reply.return as T)));
      socket.write(`${JSON.stringify({ execute, arguments: args })}\n`);
    });
}

/** The machine has a network namespace to itself, and ends with the test. */
export async function startQemu(image: string, args: string[], tap?: Tap): Promise<Machine> {
  const namespace = await Namespace.create(tap);
  const command = [
    ["qemu-system-x86_64", "-m", "48", "-kernel", image, ...args],
    ["-nodefaults", "-no-reboot", "-display", "none", "-serial", "stdio"],
    ["-chardev", `socket,id=monitor,fd=${FIRST_EXTRA_FD}`, "-mon", "chardev=monitor,mode=control"],
  ].flat();
  const child = startChild(namespace.enter(command), { extra: ["pipe"], timeoutMs: 170_000 });
  onTestFinished(async () => {
    await child.kill();
    await namespace.close();
  });
  const lines: string[] = [];
  createInterface({ input: child.stdout }).on("line", (line) => lines.push(line));
  child.stderr.pipe(process.stderr);
  const ask = monitorOn(child.process.stdio[FIRST_EXTRA_FD] as Duplex);
  await ask("qmp_capabilities");
  async function matches(pattern: RegExp, count = 1): Promise<RegExpExecArray[]> {
    const found = () => lines.map((line) => pattern.exec(line)).filter((match) => match !== null);
    await expect.poll(() => found().length, PATIENCE).toBeGreaterThanOrEqual(count);
    return found();
  }
  const runBeside = (other: Command) => runChecked(namespace.enter(other), { timeoutMs: PATIENCE.timeout });
  return { lines, matches, ask, runBeside, stop: () => child.kill() };
}
