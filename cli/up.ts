/** `unikiln up`: the whole service on this machine. */
import type { Command } from "commander";
import { note } from "../client/terminal.ts";
import type { Address } from "../deploy/up/address.ts";
import { unikilnHome } from "../host/paths.ts";
import { catchInterrupt, sayRunning, withAddress } from "./listening.ts";

async function up({ host, port }: Address): Promise<void> {
  const { signal, interrupted } = catchInterrupt();
  const { start } = await import("../deploy/up/service.ts");
  const { obstaclesOf } = await import("../deploy/obstacles.ts");
  const obstacles = obstaclesOf("builder", "runner");
  const home = unikilnHome();
  const service = await start(home, { host, port }, signal).catch((error: unknown) => {
    if (!signal.aborted) throw error;
  });
  if (!service) return;

  sayRunning(host, service.url, service.claimUrl);
  note(`Its data and logs are in ${home}. Press Ctrl-C to stop.`);
  for (const { message } of await obstacles) note(message);
  await interrupted;
  note("Stopping.");
  await service.stop();
}

export function register(program: Command): void {
  withAddress(program.command("up"))
    .description("start the whole service, with its state under $UNIKILN_HOME")
    .action(up);
}
