/** `unikiln run`. The files named run-*.ts hold its parts. */
import { randomBytes } from "node:crypto";
import { basename, extname } from "node:path";
import type { Command } from "commander";
import { print } from "../client/terminal.ts";
import { checkName, NamedGuest } from "../runner/named/store.ts";
import type { Stopper } from "../runner/run/stopper.ts";
import { detach } from "./run-detach.ts";
import { addRunFlags, type RunFlags } from "./run-flags.ts";
import { keepLives, runLives } from "./run-lives.ts";
import type { RunIo, RunPlan } from "./run-once.ts";
import { untilInterrupted } from "./run-options.ts";
import { untilStopped } from "./run-signals.ts";
import { resolveSource } from "./run-source.ts";
import { lendStreams } from "./run-terminal.ts";

async function planFor(
  argument: string,
  args: string[],
  flags: RunFlags,
  signal: AbortSignal,
): Promise<RunPlan> {
  if (flags.name !== undefined) checkName(flags.name);
  // A watch builds for itself, and outlives a build that fails.
  const source = flags.watch ? { image: argument } : await resolveSource(argument, flags, signal);
  return { ...source, argument, args, flags, cwd: process.cwd() };
}

function inventName({ image }: RunPlan): string {
  const words =
    basename(image, extname(image))
      .slice(0, 32)
      .match(/[A-Za-z0-9]+/g) ?? [];
  return [...words, randomBytes(3).toString("hex")].join("-");
}

async function runInForeground(plan: RunPlan, stopper: Stopper): Promise<number> {
  const { name, tty = false } = plan.flags;
  const lent = lendStreams(tty);
  const io: RunIo = {
    ...stopper.signals,
    stdin: lent.stdin,
    terminal: lent.terminal,
    stdout: process.stdout,
    stderr: process.stderr,
    onStart: ({ inside }) => lent.begin((size) => typeof inside !== "string" && inside.program.resize(size)),
  };
  try {
    if (name === undefined) return await runLives(plan, io);
    return await keepLives(await NamedGuest.create(name, plan), plan, stopper, { ...io, isNew: true });
  } finally {
    lent.end();
  }
}

async function run(argument: string, args: string[], flags: RunFlags): Promise<void> {
  if (!flags.detach) {
    return untilStopped(flags.stopTimeout, async (stopper) =>
      runInForeground(await planFor(argument, args, flags, stopper.signals.stop), stopper),
    );
  }
  const plan = await untilInterrupted((signal) => planFor(argument, args, flags, signal));
  const guest = await NamedGuest.create(flags.name ?? inventName(plan), plan);
  await detach(guest, { isNew: true });
  print(guest.name);
}

export function register(program: Command): void {
  const command = program
    .command("run")
    .description("boot an image, show its output and exit with its program's status")
    .argument(
      "<image>",
      "an image or a snapshot, a reference to an image in a registry, or a folder or catalog:NAME to build first",
    )
    .argument("[args...]", "the program's arguments for this run, after --");
  addRunFlags(command).action(run);
}
