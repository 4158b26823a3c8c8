/** What the commands that listen share: their address, and their end. */
import { once } from "node:events";
import { type Command, InvalidArgumentError } from "commander";
import { note, print } from "../client/terminal.ts";
import { DEFAULT_PORT } from "../deploy/up/address.ts";

const LOOPBACK = /^(localhost|127(\.\d+){3}|::1)$/i;

function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65535) return Number(text);
  throw new InvalidArgumentError("It must be a whole number from 0 to 65535.");
}

const parseHost = (text: string): string => text.replace(/^\[(.*)\]$/, "$1");

export function withAddress(command: Command, port = DEFAULT_PORT): Command {
  return command
    .option("--port <n>", "the port to listen on; 0 takes any free one", parsePort, port)
    .option("--host <address>", "the address to listen on; 0.0.0.0 takes all", parseHost, "127.0.0.1");
}

export function catchInterrupt(): { signal: AbortSignal; interrupted: Promise<unknown> } {
  const interrupt = new AbortController();
  // One Ctrl-C often arrives twice, from the terminal and through npm, so a repeat does not hurry anything.
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(name, () => interrupt.abort());
  // A closed terminal or pipe must not cut the shutdown short.
  for (const stream of [process.stdout, process.stderr]) stream.on("error", () => undefined);
  return { signal: interrupt.signal, interrupted: once(interrupt.signal, "abort") };
}

export function sayRunning(host: string, url: string, claimUrl: string | undefined): void {
  const claim = claimUrl ? `\nTo begin, create the admin's account at ${claimUrl}` : "";
  print(`Unikiln is running at ${url}${claim}`);
  if (!LOOPBACK.test(host) && !url.startsWith("https:")) {
    note(
      "Passwords and tokens cross the network unencrypted. Put a TLS proxy in front, and set UNIKILN_PUBLIC_URL.",
    );
  }
}
