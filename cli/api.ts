/** `unikiln api`: one API process, of which any number may share a database. Its log goes to standard error. */
import type { Command } from "commander";
import { type Address, explainListenError } from "../deploy/up/address.ts";
import { unikilnHome } from "../host/paths.ts";
import { catchInterrupt, sayRunning, withAddress } from "./listening.ts";

async function serve({ host, port }: Address): Promise<void> {
  const [{ startApi }, { explainDatabaseError, readExternal }, { readSettings }, { listCatalog }] =
    await Promise.all([
      import("../api/index.ts"),
      import("../deploy/up/external.ts"),
      import("../deploy/up/settings.ts"),
      import("../builder/index.ts"),
    ]);
  const options = { ...readSettings(process.env), ...readExternal(process.env, unikilnHome()) };
  const api = await startApi({
    ...options,
    host,
    port,
    catalog: await listCatalog(),
    logFile: process.stderr.fd,
  })
    .catch((error) => explainListenError(error, { host, port }))
    .catch(explainDatabaseError);
  const { interrupted } = catchInterrupt();
  try {
    const url = options.publicUrl ?? api.url;
    const claimPath = await api.claimPath();
    sayRunning(host, url, claimPath && `${url}${claimPath}`);
    await interrupted;
  } finally {
    await api.close();
  }
}

export function register(program: Command): void {
  withAddress(program.command("api"))
    .description(
      "serve the API alone, on the PostgreSQL and Redis in $UNIKILN_DATABASE_URL and $UNIKILN_REDIS",
    )
    .action(serve);
}
