/** All the lives of one `unikiln run`: its restarts or its rebuilds, under a keeper if it has a name. */
import { UnikilnError } from "../core/errors.ts";
import { escapeTerminal } from "../core/escape.ts";
import { Keeper } from "../runner/named/keeper.ts";
import type { NamedGuest } from "../runner/named/store.ts";
import { withRestarts } from "../runner/run/restart.ts";
import type { Stopper } from "../runner/run/stopper.ts";
import { type RunIo, type RunPlan, runOnce, say } from "./run-once.ts";
import { runOnEachChange } from "./run-watch.ts";

/** The status of a life that ended in an error of the guest's or the runner's, as in Docker. */
const RUN_FAILED = 125;

/** An error before the program's first start is a mistake in the command, which no restart would mend. */
export function runLives(plan: RunPlan, io: RunIo, onRestart?: Keeper["onRestart"]): Promise<number> {
  const { watch, restart } = plan.flags;
  if (watch) return runOnEachChange(plan, io);
  if (!restart || restart.when === "no") return runOnce(plan, io);
  let hasStarted = false;
  const onStart: RunIo["onStart"] = (running) => {
    hasStarted = true;
    io.onStart?.(running);
  };
  const live = (): Promise<number> =>
    runOnce(plan, { ...io, onStart }).catch((error) => {
      if (!hasStarted || !(error instanceof UnikilnError) || io.stop.aborted) throw error;
      say(io, `unikiln: ${error.message}`);
      return RUN_FAILED;
    });
  return withRestarts(restart, io.stop, live, (status, restarts) => {
    say(io, `unikiln: The program ended with status ${status}, and is started again.`);
    onRestart?.(status, restarts);
  });
}

/** `guest` has been claimed. One that `isNew` and never starts is removed, so that the command can be tried again. */
export async function keepLives(
  guest: NamedGuest,
  plan: RunPlan,
  stopper: Stopper,
  { isNew, ...io }: Partial<RunIo> & { isNew: boolean },
): Promise<number> {
  const keeper = new Keeper(guest, io);
  const onStart: RunIo["onStart"] = (running) => {
    keeper.onStart(running);
    io.onStart?.(running);
  };
  let status = RUN_FAILED;
  try {
    await keeper.listen(stopper);
    const kept = { ...io, ...stopper.signals, stdout: keeper.stdout, stderr: keeper.stderr, onStart };
    const onSleep = (isAsleep: boolean): void => keeper.onSleep(isAsleep);
    status = await runLives(plan, { ...kept, onSleep }, (...args) => keeper.onRestart(...args));
    return status;
  } catch (error) {
    if (error instanceof Error) keeper.logOnly.write(`${escapeTerminal(`unikiln: ${error.message}`)}\n`);
    throw error;
  } finally {
    await keeper.close(status);
    if (plan.flags.rm || (isNew && !keeper.hasStarted)) guest.remove();
  }
}
