/** `unikiln stop`, `start`, `restart` and `rm`. Each takes any number of guests, and prints the name of each that is done. */
import type { Command } from "commander";
import { note, print } from "../client/terminal.ts";
import { UnikilnError } from "../core/errors.ts";
import { stopGuest } from "../runner/named/control.ts";
import { NamedGuest } from "../runner/named/store.ts";
import { detach } from "./run-detach.ts";
import type { RunPlan } from "./run-once.ts";
import { parseGrace } from "./run-options.ts";

interface Options {
  timeout?: number;
  force?: true;
}

type Action = (guest: NamedGuest, options: Options) => Promise<void>;

const stop: Action = (guest, { timeout }) =>
  stopGuest(guest, timeout ?? (guest.plan() as RunPlan).flags.stopTimeout);

/** One that runs already is left as it is. */
const start: Action = async (guest) => {
  if (!(await guest.isKept()) && (await guest.claim())) await detach(guest, { isNew: false });
};

const restart: Action = async (guest, options) => {
  if ((guest.plan() as RunPlan).flags.rm) {
    const cause = `${guest.name} was started with --rm, so stopping it would remove it.`;
    throw new UnikilnError("conflict", `${cause} Stop it, and run it again.`);
  }
  await stop(guest, options);
  await start(guest, options);
};

const rm: Action = async (guest, { force }) => {
  if (force) await stopGuest(guest, 0);
  if (!(await guest.isKept()) && (await guest.claim())) return guest.remove();
  throw new UnikilnError("conflict", `${guest.name} is running. Stop it first, or give --force.`);
};

async function forEach(names: string[], action: Action, options: Options): Promise<void> {
  const one = async (name: string): Promise<void> => {
    try {
      // As in Docker, `rm -f` of a guest that is not there is no error.
      const guest = options.force ? NamedGuest.find(name) : NamedGuest.open(name);
      if (!guest) return;
      await action(guest, options).finally(() => guest.close());
      print(name);
    } catch (error) {
      if (!(error instanceof UnikilnError)) throw error;
      note(`unikiln: ${error.message}`);
      process.exitCode = 1;
    }
  };
  await Promise.all([...new Set(names)].map(one));
}

const COMMANDS = {
  stop: { action: stop, help: "send a named guest's program its stop signal, and wait for its end" },
  start: { action: start, help: "start a named guest again, in the background and with the same flags" },
  restart: { action: restart, help: "stop a named guest, and start it again" },
  rm: { action: rm, help: "remove a named guest and its log; its volumes stay" },
};

export function commandOf(name: keyof typeof COMMANDS): { register(program: Command): void } {
  const { action, help } = COMMANDS[name];
  return {
    register(program) {
      const command = program
        .command(name)
        .description(help)
        .argument("<names...>", "guests, as `ps -a` lists them");
      if (name === "rm") command.option("-f, --force", "kill it first, if it runs");
      if (name === "stop" || name === "restart")
        command.option(
          "-t, --timeout <seconds>",
          "how long to wait before killing it (default: its --stop-timeout)",
          parseGrace,
        );
      command.action((names: string[], options: Options) => forEach(names, action, options));
    },
  };
}
