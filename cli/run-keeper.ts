// The process behind `unikiln run -d`. It keeps one guest, and ends with it. Its arguments are the guest's name, and
// `new` for its first start.
import { PassThrough, Writable } from "node:stream";
import { UnikilnError } from "../core/errors.ts";
import { NamedGuest } from "../runner/named/store.ts";
import { FOLDER_FD, type KeeperNews } from "./run-detach.ts";
import { keepLives } from "./run-lives.ts";
import type { RunPlan } from "./run-once.ts";
import { untilStopped } from "./run-signals.ts";
import { DEFAULT_SIZE } from "./run-terminal.ts";

let hasStarted = false;

/** The command that started this process may have gone. */
function tell(news: KeeperNews): void {
  if (!hasStarted && process.connected) process.send?.(news, () => {});
}

async function keep(guest: NamedGuest, isNew: boolean): Promise<void> {
  const plan = guest.plan() as RunPlan;
  const { interactive, tty, stopTimeout } = plan.flags;
  try {
    process.chdir(plan.cwd);
  } catch {
    // That matters only to a relative path, which must not be taken from another folder.
    process.chdir(guest.path("."));
  }
  await untilStopped(stopTimeout, (stopper) =>
    keepLives(guest, plan, stopper, {
      isNew,
      stdin: interactive && new PassThrough(),
      terminal: tty && DEFAULT_SIZE,
      stderr: new Writable({ write: (chunk, _, done) => done(void tell({ said: String(chunk) })) }),
      onStart() {
        tell({ started: true });
        hasStarted = true;
      },
    }),
  );
}

const [name = "", start] = process.argv.slice(2);
await keep(new NamedGuest(name, FOLDER_FD), start === "new").catch((error: Error) => {
  tell({ code: error instanceof UnikilnError ? error.code : "internal", message: error.message });
  process.exitCode = 1;
});
