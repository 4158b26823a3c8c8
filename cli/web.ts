/** `unikiln web`: the pages alone. Users reach them through the API, whose UNIKILN_PAGES_URL names this address. */
import type { AddressInfo } from "node:net";
import type { Command } from "commander";
import { print } from "../client/terminal.ts";
import { type Address, DEFAULT_PORT, explainListenError } from "../deploy/up/address.ts";
import { servePages } from "../deploy/up/pages.ts";
import { catchInterrupt, withAddress } from "./listening.ts";

async function serve({ host, port }: Address): Promise<void> {
  const server = await servePages({ host, port }).catch((error) => explainListenError(error, { host, port }));
  const { interrupted } = catchInterrupt();
  print(`The pages are served on port ${(server.address() as AddressInfo).port} of ${host}.`);
  await interrupted;
  // Next.js has timers of its own, and holds nothing that needs saving.
  process.exit(0);
}

export function register(program: Command): void {
  withAddress(program.command("web"), DEFAULT_PORT + 1)
    .description("serve the pages alone, for an API that has their address in $UNIKILN_PAGES_URL")
    .action(serve);
}
