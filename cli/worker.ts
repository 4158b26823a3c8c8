/** `unikiln builder` and `unikiln runner`: a worker that joins a service on another machine, through its API alone. */
import { mkdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { type Command, Option } from "commander";
import { WorkerApi } from "../client/worker/api.ts";
import { UnikilnError } from "../core/errors.ts";
import { unikilnHome } from "../host/paths.ts";
import { parseServer } from "./server-option.ts";
import { Home } from "./up/home.ts";

const SCRIPTS = {
  builder: () => import("../builder/worker.ts"),
  runner: () => import("../runner/worker.ts"),
};

async function work(name: keyof typeof SCRIPTS, server: string): Promise<void> {
  const key = process.env.UNIKILN_WORKER_KEY?.trim();
  if (!key) {
    throw new UnikilnError(
      "invalid_config",
      `Set UNIKILN_WORKER_KEY to what \`unikiln admin enrol ${name} --machine NAME\` prints on the service's machine.`,
    );
  }
  // A wrong address or key is said now. Later, the worker waits for a service that is away.
  await new WorkerApi(server, key).next();
  const home = await Home.open(join(unikilnHome(), name));
  home.announce(`as a ${name} for ${server}`);
  const scratch = home.path("scratch", name);
  await rm(scratch, { recursive: true, force: true });
  await mkdir(scratch);
  Object.assign(process.env, { UNIKILN_SERVER: server, UNIKILN_WORKER_KEY: key, UNIKILN_SCRATCH: scratch });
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
