// A guest that runs server.c, and the host programs that load it.

import { join } from "node:path";
import { expect } from "vitest";
import type { Command } from "../../../host/child.ts";
import type { Guest } from "../../../runner/guest/guest.ts";
import { withGuest } from "../../../runner/index.ts";
import { compileC, imageOf } from "../compile.ts";

/** From the runner's Ethernet address. */
export const LINK_LOCAL = "fe80::5054:ff:fe12:3456%tap0";

const built = new Map<string, Promise<string>>();

export function program(name: string): Promise<string> {
  const path = built.get(name) ?? compileC(name, [join(import.meta.dirname, `${name}.c`)], "musl");
  built.set(name, path);
  return path;
}

export async function runBeside(guest: Guest, command: Command): Promise<string> {
  const { stdout, stderr, ...exit } = await guest.run(command, { timeoutMs: 170_000 });
  expect({ stderr, ...exit }).toMatchObject({ stderr: "", exitCode: 0 });
  return stdout;
}

/** The arguments are client.c's. */
export async function ask(
  guest: Guest,
  request: string,
  counts = [1, 1],
  address = guest.address,
): Promise<string> {
  return runBeside(guest, [await program("client"), address, request, ...counts.map(String)]);
}

export async function usage(guest: Guest): Promise<{ freeBytes: number; descriptors: number }> {
  const [freeBytes = Number.NaN, descriptors = Number.NaN] = (await ask(guest, "s")).split(" ").map(Number);
  return { freeBytes, descriptors };
}

export async function withServer(work: (guest: Guest) => Promise<void>, image?: string): Promise<void> {
  await withGuest(
    { image: image ?? (await imageOf(await program("server"))), memoryMib: 160 },
    async (guest) => {
      await runBeside(guest, ["ip", "address", "add", "fe80::2/64", "dev", "tap0", "nodad"]);
      await guest.until(() => guest.console.reports.find(({ event }) => event === "listen"), 90_000);
      await work(guest);
    },
  );
}

export async function serverOn(cpus: number): Promise<string> {
  return imageOf(await program("server"), { settings: { cpus } });
}
