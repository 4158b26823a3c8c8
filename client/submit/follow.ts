/** Waits for a run on a service. */
import type { Run } from "../../core/api.ts";
import { UnikilnError } from "../../core/errors.ts";
import type { Client } from "../index.ts";
import { note } from "../terminal.ts";
import { patiently } from "./patience.ts";

const GIVE_UP_MS = 10 * 60_000;

/** Shows the log as it grows. An interrupt cancels the run. */
export async function follow(client: Client, id: string, signal: AbortSignal): Promise<Run> {
  let awaySince: number | undefined;
  function onDisconnect(): void {
    if (awaySince === undefined) note("The service does not answer. Waiting for it.");
    awaySince ??= Date.now();
    if (Date.now() - awaySince < GIVE_UP_MS) return;
    throw new UnikilnError(
      "unavailable",
      "The service has not answered for ten minutes. Try again once it is back.",
    );
  }
  try {
    let state = "";
    for await (const { event, data } of client.watchRun(id, { signal, onDisconnect })) {
      awaySince = undefined;
      if (event === "log") note(`  ${data.text}`);
      else if (data.state === "queued" && state !== "queued") note("Waiting for a runner.");
      if (event === "state") state = data.state;
    }
  } finally {
    if (signal.aborted)
      await client.cancelRun(id, { signal: AbortSignal.timeout(5000) }).catch(() => undefined);
  }
  return patiently(() => client.getRun(id, { signal }), signal);
}
