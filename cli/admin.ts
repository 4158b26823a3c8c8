import { readFile, rename, writeFile } from "node:fs/promises";
import { resolve } from "node:path";
import { Argument, type Command, InvalidArgumentError } from "commander";
import type { Database } from "../api/database/tables.ts";
import { listWorkers, setDraining } from "../api/store/queue.ts";
import { enrolWorker, isKeyOf, revokeWorker, type WorkerIdentity } from "../api/store/workers.ts";
import { pause } from "../client/http.ts";
import { UnikilnError } from "../core/errors.ts";
import { backUp, restore } from "../deploy/up/backup.ts";
import { inRunningService } from "../deploy/up/running.ts";
import { KINDS, LOCAL_MACHINE } from "../deploy/up/workers.ts";
import { unikilnHome } from "../host/paths.ts";
import { addAccountCommands } from "./admin-accounts.ts";
import { note, print } from "../client/terminal.ts";

function parseMachine(text: string): string {
  if (/^\w[\w.-]{0,62}$/.test(text) && text.toLowerCase() !== LOCAL_MACHINE) return text.toLowerCase();
  throw new InvalidArgumentError(`It must be a host's name, and not "${LOCAL_MACHINE}", which is this one.`);
}

async function drain(db: Database): Promise<void> {
  await setDraining(db, true);
  note("No more jobs will be started. Waiting for those in hand.");
  while ((await listWorkers(db)).some(({ busy }) => busy)) await pause(1000);
  note("The service is idle, and can be stopped.");
}

/** Safe to repeat: a file that holds the worker's current key is left alone. */
async function enrolInto(db: Database, identity: WorkerIdentity, path: string): Promise<void> {
  if (await isKeyOf(db, identity, (await readFile(path, "utf8").catch(() => "")).trim())) return;
  // Made first, so that a path that cannot be written revokes nothing.
  await writeFile(`${path}.new`, "", { mode: 0o600 });
  await writeFile(`${path}.new`, await enrolWorker(db, identity), { flush: true });
  await rename(`${path}.new`, path);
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
  type Worker = keyof typeof KINDS;

  forWorker("enrol")
    .description("print a key for a worker on another machine, and revoke its former one")
    .option("--key-file <path>", "write the key there, unless it holds the current one")
    .action((name: Worker, { machine, keyFile }: { machine: string; keyFile?: string }) => {
      const identity = { name, kind: KINDS[name], machine };
      return inRunningService(unikilnHome(), async (db) =>
        keyFile ? enrolInto(db, identity, keyFile) : print(await enrolWorker(db, identity)),
      );
    });

  forWorker("revoke")
    .description("revoke a worker's key; a job that it holds starts again elsewhere")
    .action(async (name: Worker, { machine }: { machine: string }) => {
      if (await inRunningService(unikilnHome(), (db) => revokeWorker(db, { name, machine }))) return;
      throw new UnikilnError(
        "not_found",
        `No ${name} is enrolled on ${machine}. The Queue page lists the workers.`,
      );
    });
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
    .action(() => inRunningService(unikilnHome(), drain));

  admin
    .command("resume")
    .description("start jobs again after a drain")
    .action(() => inRunningService(unikilnHome(), (db) => setDraining(db, false)));

  admin
    .command("backup")
    .description("copy the database, the stored files and the key, while the service runs")
    .argument("<folder>", "a new folder")
    .action((folder: string) => backUp(unikilnHome(), resolve(folder)));

  admin
    .command("restore")
    .description("fill an unused $UNIKILN_HOME, or an empty database, from a backup")
    .argument("<folder>", "what `backup` wrote")
    .action((folder: string) => restore(unikilnHome(), resolve(folder)));
}
