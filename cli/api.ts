/** `unikiln api`: one API process, of which any number may share a database. Its log goes to standard error. */
import type { Command } from "commander";
import type { Address } from "../deploy/up/address.ts";
import { catchInterrupt, sayRunning, withAddress } from "./listening.ts";

async function serve(address: Address): Promise<void> {
  const { startStandaloneApi } = await import("../deploy/standalone-api.ts");
  const service = await startStandaloneApi(address);
  const { interrupted } = catchInterrupt();
  sayRunning(address.host, service.url, service.claimUrl);
  await interrupted;
  await service.stop();
}

export function register(program: Command): void {
  withAddress(program.command("api"))
    .description(
      "serve the API alone, on the PostgreSQL and Redis in $UNIKILN_DATABASE_URL and $UNIKILN_REDIS",
    )
    .action(serve);
}
