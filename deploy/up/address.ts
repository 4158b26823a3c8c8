/** Where a server listens, and what to say when it cannot. */
import { createServer } from "node:net";
import { UnikilnError } from "../../core/errors.ts";

export const DEFAULT_PORT = 7070;

export interface Address {
  host: string;
  port: number;
}

const REASONS: Record<string, string> = {
  EADDRINUSE: "another program is using that port. Stop it, or choose another with --port",
  EACCES: "only root may use that port. Choose one above 1023 with --port",
  EADDRNOTAVAIL: "this machine has no such address. Use --host 127.0.0.1",
  EAFNOSUPPORT: "this machine has no IPv6. Use --host 127.0.0.1",
};

/** Throws the error again, as a sentence if it is a failure to listen. */
export function explainListenError(error: NodeJS.ErrnoException, { host, port }: Address): never {
  const reason = error.syscall === "listen" && REASONS[error.code ?? ""];
  if (!reason) throw error;
  throw new UnikilnError("invalid_config", `Unikiln cannot listen on port ${port} of ${host}: ${reason}.`);
}

/** Tries the address, so that a busy one is refused before anything is started. */
export async function requireFree(address: Address): Promise<void> {
  const server = createServer((socket) => socket.destroy());
  await new Promise((resolve, reject) =>
    server.on("error", reject).listen(address, () => server.close(resolve)),
  ).catch((error) => explainListenError(error, address));
}
