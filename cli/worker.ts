/** `unikiln builder` and `unikiln runner`: a worker that joins a service on another machine, through its API alone. */
import { mkdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { type Command, Option } from "commander";
import { WorkerApi } from "../client/worker/api.ts";
import { UnikilnError } from "../core/errors.ts";
import { Home } from "../deploy/up/home.ts";
import { secret } from "../deploy/up/variables.ts";
import { KINDS } from "../deploy/up/workers.ts";
import { unikilnHome } from "../host/paths.ts";
import { parseServer } from "./server-option.ts";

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

async function work(name: keyof typeof SCRIPTS, server: string): Promise<void> {
  const key = secret(process.env, "UNIKILN_WORKER_KEY");
  const redis = secret(process.env, "UNIKILN_REDIS");
  if (!key) {
    throw new UnikilnError(
      "invalid_config",
      `Set UNIKILN_WORKER_KEY to what \`unikiln admin enrol ${name} --machine NAME\` prints on the service's machine.`,
    );
  }
  // A wrong address or key is said now. Later, the worker waits for a service that is away.
  const { kind } = await new WorkerApi(server, key).next().catch(explainCertificate);
  if (kind !== KINDS[name])
    throw new UnikilnError("unauthorized", `This key is for ${kind} jobs. Enrol the worker again.`);
  const home = await Home.open(join(unikilnHome(), name));
  home.announce(`as a ${name} for ${server}`);
  const scratch = home.path("scratch", name);
  await rm(scratch, { recursive: true, force: true });
  await mkdir(scratch);
  Object.assign(process.env, { UNIKILN_SERVER: server, UNIKILN_WORKER_KEY: key, UNIKILN_SCRATCH: scratch });
  // A builder removes the caches of projects that its service does not know, so it must not share another service's.
  process.env.UNIKILN_BUILD_CACHE ||= home.path("build-cache");
  if (redis) process.env.UNIKILN_REDIS = redis;
  await SCRIPTS[name]();
}

export function commandOf(name: keyof typeof SCRIPTS): { register(program: Command): void } {
  const server = new Option("--server <url>", "the service's address")
    .env("UNIKILN_SERVER")
    .argParser(parseServer);
  return {
    register: (program) =>
      program
        .command(name)
        .description(`join a service as a ${name}, with the key in $UNIKILN_WORKER_KEY`)
        .addOption(server.makeOptionMandatory())
        .action((options: { server: string }) => work(name, options.server)),
  };
}
