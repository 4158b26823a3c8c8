/** `unikiln builder` and `unikiln runner`: a worker that joins a service on another machine, through its API alone. */
import { type Command, Option } from "commander";
import type { JoinOptions } from "../deploy/join.ts";
import type { WorkerName } from "../deploy/up/workers.ts";
import { parseServer } from "./server-option.ts";

export function commandOf(name: WorkerName): { register(program: Command): void } {
  const server = new Option("--server <url>", "the service's address")
    .env("UNIKILN_SERVER")
    .argParser(parseServer);
  return {
    register: (program) =>
      program
        .command(name)
        .description(`join a service as a ${name}, with the key in $UNIKILN_WORKER_KEY`)
        .addOption(server.makeOptionMandatory())
        .option("--strict", "refuse to start unless this machine can do every kind of job")
        .action(async (options: JoinOptions) =>
          (await import("../deploy/join.ts")).joinService(name, options),
        ),
  };
}
