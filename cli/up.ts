import { once } from "node:events";
import { type Command, InvalidArgumentError } from "commander";
import { unikilnHome } from "../host/paths.ts";
import { note, print } from "./terminal.ts";
import type { Address } from "./up/address.ts";

const DEFAULT_PORT = 7070;
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[?::1\]?)$/i;

function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65535) return Number(text);
  throw new InvalidArgumentError("It must be a whole number from 0 to 65535.");
}

async function up({ host, port }: Address): Promise<void> {
  const interrupt = new AbortController();
  const interrupted = once(interrupt.signal, "abort");
  // One Ctrl-C often arrives twice, from the terminal and through npm, so a repeat does not hurry anything.
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(name, () => interrupt.abort());
  // A closed terminal or pipe must not cut the shutdown short.
  for (const stream of [process.stdout, process.stderr]) stream.on("error", () => undefined);

  const { start } = await import("./up/service.ts");
  const home = unikilnHome();
  const address = { host: host.replace(/^\[(.*)\]$/, "$1"), port };
  const service = await start(home, address, interrupt.signal).catch((error: unknown) => {
    if (!interrupt.signal.aborted) throw error;
  });
  if (!service) return;

  const claim = service.claimUrl ? `\nTo begin, create the admin's account at ${service.claimUrl}` : "";
  print(`Unikiln is running at ${service.url}${claim}`);
  if (!LOOPBACK.test(host) && !service.url.startsWith("https:")) {
    note(
      "Passwords and tokens cross the network unencrypted. Put a TLS proxy in front, and set UNIKILN_PUBLIC_URL.",
    );
  }
  note(`Its data and logs are in ${home}. Press Ctrl-C to stop.`);
  await interrupted;
  note("Stopping.");
  await service.stop();
}

export function register(program: Command): void {
  program
    .command("up")
    .description("start the whole service, with its state under $UNIKILN_HOME")
    .option("--port <n>", "the port to listen on; 0 takes any free one", parsePort, DEFAULT_PORT)
    .option("--host <address>", "the address to listen on; 0.0.0.0 takes all", "127.0.0.1")
    .action(up);
}
