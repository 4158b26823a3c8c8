/** Keeps one part of the service running. A failure to start is an error; a later death is a restart. */
import { closeSync, openSync, readFileSync } from "node:fs";
import { connect } from "node:net";
import { pause } from "../../client/http.ts";
import { note } from "../../client/terminal.ts";
import { UnikilnError } from "../../core/errors.ts";
import type { Child, Exit } from "../../host/child.ts";
import type { Home } from "./home.ts";

const START_TIMEOUT_MS = 300_000;
const POLL_MS = 50;
const FIRST_DELAY_MS = 250;
const LONGEST_DELAY_MS = 30_000;
const STOP_GRACE_MS = 15_000;

export interface Part {
  /** Names its log too. */
  name: string;
  start(logFd: number, signal: AbortSignal): Promise<Child>;
  isReady(child: Child): boolean | Promise<boolean>;
  /** By default, SIGTERM. */
  stopSignal?: NodeJS.Signals;
}

export interface Stoppable {
  stop(): Promise<void>;
}

export function accepts(socketPath: string): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect(socketPath, () => {
      socket.destroy();
      resolve(true);
    });
    socket.on("error", () => resolve(false));
  });
}

const describe = ({ signal, exitCode }: Exit): string => signal ?? `status ${exitCode}`;

async function launch(part: Part, logPath: string, signal: AbortSignal): Promise<Child> {
  const logFd = openSync(logPath, "a");
  const child = await part.start(logFd, signal).finally(() => closeSync(logFd));
  let exit: Exit | undefined;
  void child.exited.then((ended) => {
    exit = ended;
  });
  const deadline = performance.now() + START_TIMEOUT_MS;
  while (!exit && !signal.aborted && performance.now() < deadline) {
    if (await part.isReady(child)) return child;
    await pause(POLL_MS);
  }
  const how = exit ? `ended with ${describe(exit)} as it started` : "did not start in time";
  await child.stop(part.stopSignal, STOP_GRACE_MS);
  signal.throwIfAborted();
  const tail = readFileSync(logPath, "utf8").trim().split("\n").slice(-15).join("\n");
  throw new UnikilnError("unavailable", `${part.name} ${how}. The end of ${logPath} says why:\n${tail}`);
}

/** Resolves once the part is ready. `starting` interrupts only that first start. */
export async function supervise(home: Home, part: Part, starting: AbortSignal): Promise<Stoppable> {
  const logPath = home.newLog(part.name);
  const stopping = new AbortController();
  let child = await launch(part, logPath, starting);

  async function restartOnExit(): Promise<void> {
    for (let delayMs = FIRST_DELAY_MS; ; delayMs = Math.min(2 * delayMs, LONGEST_DELAY_MS)) {
      const startedAt = performance.now();
      const exit = await child.exited;
      if (stopping.signal.aborted) return;
      if (performance.now() - startedAt > LONGEST_DELAY_MS) delayMs = FIRST_DELAY_MS;
      note(`${part.name} ended with ${describe(exit)}, and will be started again. Its log is ${logPath}.`);
      await pause(delayMs, stopping.signal);
      if (stopping.signal.aborted) return;
      try {
        child = await launch(part, logPath, stopping.signal);
      } catch (error) {
        if (!stopping.signal.aborted) note((error as Error).message);
      }
    }
  }

  const restarts = restartOnExit();
  return {
    async stop() {
      stopping.abort();
      await child.stop(part.stopSignal, STOP_GRACE_MS);
      await restarts;
      // A restart may have been finishing just then.
      await child.stop(part.stopSignal, STOP_GRACE_MS);
    },
  };
}
