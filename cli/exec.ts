/** `unikiln exec`: a command inside a named guest, beside its program. */
import { constants } from "node:os";
import { type Command, InvalidArgumentError } from "commander";
import { note } from "../client/terminal.ts";
import { invalidConfig } from "../core/errors.ts";
import { Job } from "../runner/channel/job.ts";
import { lineInto } from "../runner/named/control.ts";
import { NamedGuest } from "../runner/named/store.ts";
import { addEnvOptions, type EnvFlags, environmentOf } from "./run-env.ts";
import { STOP_SIGNALS } from "./run-options.ts";
import { lendStreams, TERMINAL_ENV } from "./run-terminal.ts";

interface Options extends EnvFlags {
  interactive?: true;
  tty?: true;
  user?: string;
  workdir?: string;
}

function parseWorkdir(text: string): string {
  if (!text.startsWith("/")) throw new InvalidArgumentError("It must start with '/'.");
  return text;
}

/** The first signal is passed on. A second one, or an output that nobody reads, kills the command. */
function passSignals(job: Job): void {
  const giveUp = (name: NodeJS.Signals): void => {
    process.exitCode = 128 + constants.signals[name];
    job.close();
  };
  let isFirst = true;
  const onSignal = (name: NodeJS.Signals): void => {
    if (isFirst) job.signal(constants.signals[name]);
    else giveUp(name);
    isFirst = false;
  };
  for (const name of STOP_SIGNALS) process.on(name, onSignal);
  for (const output of [process.stdout, process.stderr]) output.on("error", () => giveUp("SIGPIPE"));
  void job.ended.then(() => STOP_SIGNALS.map((name) => process.off(name, onSignal)));
}

async function exec(name: string, words: string[], options: Options): Promise<void> {
  const { interactive, tty = false, user, workdir } = options;
  const args = words[0] === "--" ? words.slice(1) : words;
  if (args.length === 0) throw invalidConfig("There is no command to run. Give one after the guest's name.");
  const line = await lineInto(NamedGuest.open(name));
  const lent = lendStreams(tty);
  const env = { ...(tty && TERMINAL_ENV), ...environmentOf(options) };
  const job = new Job(line, { args, env, user, workdir, terminal: lent.terminal }, process);
  passSignals(job);
  if (lent.stdin && (interactive || tty)) {
    lent.stdin.pipe(job.input);
    lent.begin((size) => job.resize(size));
  } else {
    job.input.end();
  }
  const { status, error } = await job.ended;
  lent.end();
  if (process.exitCode !== undefined) return;
  if (error) note(`unikiln: ${name}: ${error}`);
  process.exitCode = status;
}

export function register(program: Command): void {
  const command = program
    .enablePositionalOptions()
    .command("exec")
    .description("run a command of the image inside a named guest, and exit with its status")
    .argument("<name>", "a guest, as `ps` lists it")
    .argument("<command...>", "the command and its arguments")
    .passThroughOptions()
    .option("-i, --interactive", "pass standard input on")
    .option("-t, --tty", "give it a terminal")
    .option("-u, --user <user[:group]>", "run it as this user, by name or number (default: the program's)")
    .option("-w, --workdir <folder>", "run it in this folder (default: the program's)", parseWorkdir);
  addEnvOptions(command).action(exec);
}
