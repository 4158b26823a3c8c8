/** Makes this process a worker of a service on another machine, which it reaches through the API alone. */
import { mkdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { note } from "../client/terminal.ts";
import { WorkerApi } from "../client/worker/api.ts";
import { UnikilnError } from "../core/errors.ts";
import { environment, rawEnvironment } from "../host/environment.ts";
import { unikilnHome } from "../host/paths.ts";
import { obstaclesOf } from "./obstacles.ts";
import { Home } from "./up/home.ts";
import { KINDS, type WorkerName } from "./up/workers.ts";

/** Loading one starts it. They are the scripts that `up` runs as child processes, and take their orders the same way. */
const SCRIPTS = {
  builder: () => import("../builder/worker.ts"),
  runner: () => import("../runner/worker.ts"),
};

/** Throws the error again, with the remedy if it is the service's certificate that was refused. */
function explainCertificate(error: Error): never {
  const cause = (error.cause as Error | undefined)?.cause as NodeJS.ErrnoException | undefined;
  if (!/CERT|SIGNATURE/.test(cause?.code ?? "")) throw error;
  throw new UnikilnError(
    "invalid_config",
    `The service's certificate is refused (${cause?.message}). If your own authority signed it, name that in NODE_EXTRA_CA_CERTS.`,
  );
}

/** A wrong address or key is said at the start. Later, the worker waits for a service that is away. */
async function requireEnrolled(name: WorkerName, server: string): Promise<void> {
  const key = environment.UNIKILN_WORKER_KEY;
  if (!key) {
    throw new UnikilnError(
      "invalid_config",
      `Set UNIKILN_WORKER_KEY to what \`unikiln admin enrol ${name} --machine NAME\` prints on the service's machine.`,
    );
  }
  const { kind } = await new WorkerApi(server, key).next().catch(explainCertificate);
  if (kind !== KINDS[name])
    throw new UnikilnError("unauthorized", `This key is for ${kind} jobs. Enrol the worker again.`);
}

export interface JoinOptions {
  server: string;
  /** Refuses to start where only some kinds of job would fail, too. */
  strict?: boolean;
}

export async function joinService(name: WorkerName, { server, strict }: JoinOptions): Promise<void> {
  await requireEnrolled(name, server);
  const home = await Home.open(join(unikilnHome(), name));
  const scratch = home.path("scratch", name);
  await rm(scratch, { recursive: true, force: true });
  await mkdir(scratch);
  Object.assign(rawEnvironment, {
    UNIKILN_SERVER: server,
    UNIKILN_SCRATCH: scratch,
    // A builder removes the caches of projects that its service does not know, so it must not share another service's.
    UNIKILN_BUILD_CACHE: environment.UNIKILN_BUILD_CACHE ?? home.path("build-cache"),
  });
  for (const { message, isFatal } of await obstaclesOf(name)) {
    if (isFatal || strict) throw new UnikilnError("missing_tool", message);
    note(message);
  }
  // Compose's health check looks for these words.
  home.announce(`as a ${name} for ${server}`);
  await SCRIPTS[name]();
}
