/** `unikiln admin`: workers, draining and backups. The commands for accounts are in admin-accounts.ts. */
import { resolve } from "node:path";
import { Argument, type Command, InvalidArgumentError } from "commander";
import { note, print } from "../client/terminal.ts";
import { drain, enrol, enrolInto, resume, revoke } from "../deploy/manage-workers.ts";
import { backUp, restore } from "../deploy/up/backup.ts";
import { KINDS, LOCAL_MACHINE, type WorkerName } from "../deploy/up/workers.ts";
import { unikilnHome } from "../host/paths.ts";
import { addAccountCommands } from "./admin-accounts.ts";

function parseMachine(text: string): string {
  if (/^\w[\w.-]{0,62}$/.test(text) && text.toLowerCase() !== LOCAL_MACHINE) return text.toLowerCase();
  throw new InvalidArgumentError(`It must be a host's name, and not "${LOCAL_MACHINE}", which is this one.`);
}

function addWorkerCommands(admin: Command): void {
  const forWorker = (name: string): Command =>
    admin
      .command(name)
      .addArgument(new Argument("<worker>").choices(Object.keys(KINDS)))
      .requiredOption(
        "--machine <name>",
        "where it runs; workers with the same name take turns on its processors",
        parseMachine,
      );

  forWorker("enrol")
    .description("print a key for a worker on another machine, and revoke its former one")
    .option("--key-file <path>", "write the key there, unless it holds the current one")
    .action(async (name: WorkerName, { machine, keyFile }: { machine: string; keyFile?: string }) =>
      keyFile ? enrolInto(name, machine, keyFile) : print(await enrol(name, machine)),
    );

  forWorker("revoke")
    .description("revoke a worker's key; a job that it holds starts again elsewhere")
    .action((name: WorkerName, { machine }: { machine: string }) => revoke(name, machine));
}

export function register(program: Command): void {
  const admin = program
    .command("admin")
    .description("manage the service on this machine, or the one whose database is $UNIKILN_DATABASE_URL");

  addAccountCommands(admin);
  addWorkerCommands(admin);

  admin
    .command("drain")
    .description("start no more jobs, and wait for those in hand; the next `up` or `resume` lifts it")
    .action(async () => {
      await drain(() => note("No more jobs will be started. Waiting for those in hand."));
      note("The service is idle, and can be stopped.");
    });

  admin.command("resume").description("start jobs again after a drain").action(resume);

  admin
    .command("backup")
    .description("copy the database, the stored files and the key, while the service runs")
    .argument("<folder>", "a new folder")
    .action(async (folder: string) => note(await backUp(unikilnHome(), resolve(folder))));

  admin
    .command("restore")
    .description("fill an unused $UNIKILN_HOME, or an empty database, from a backup")
    .argument("<folder>", "what `backup` wrote")
    .option("--key-file <path>", "with $UNIKILN_DATABASE_URL: write the backup's key there, for the API")
    .action(async (folder: string, { keyFile }: { keyFile?: string }) =>
      note(await restore(unikilnHome(), resolve(folder), keyFile)),
    );
}
