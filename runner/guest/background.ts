/** Tells a server that has gone into the background from a program that has done its work and ended. */
import type { UnikilnError } from "../../core/errors.ts";
import { isLoopback } from "../http/probe.ts";
import { guestFailure, reportsOf } from "./failures.ts";
import type { Guest } from "./guest.ts";

const FOREGROUND =
  "A server must stay in the foreground: look for a flag such as -f, --foreground or --no-daemon.";

function signsOf({ console: { reports } }: Guest): { port: number | undefined; leftRunning: boolean } {
  return {
    port: reportsOf(reports, "listen").find(({ address }) => !isLoopback(address))?.port,
    leftRunning: reportsOf(reports, "left_running").length > 0,
  };
}

function failure(guest: Guest, remedy: string): UnikilnError {
  const { port, leftRunning } = signsOf(guest);
  const listened = port === undefined ? "" : `listened on port ${port} and then `;
  const cause = `The program ${listened}ended${leftRunning ? ", leaving a process in the background" : ""}.`;
  return guestFailure(guest, "program_not_listening", `${cause} ${remedy}`);
}

/** For a program that has ended well, when nobody has said that it should. Either sign of a server fails it. */
export function refuseIfServer(guest: Guest): void {
  const { port, leftRunning } = signsOf(guest);
  if (port === undefined && !leftRunning) return;
  throw failure(guest, `${FOREGROUND} If it is meant to end, choose the run suite.`);
}

/**
 * For a program that has ended well, in a suite that was chosen. A test may well listen, and a program may leave a
 * helper behind. One that does both is a daemon, whose time says nothing of its work.
 */
export function refuseIfDaemon(guest: Guest): void {
  const { port, leftRunning } = signsOf(guest);
  if (port === undefined || !leftRunning) return;
  throw failure(guest, `${FOREGROUND} A script must stop its server, and wait for it, before it ends.`);
}

/** What a reader should know of a program that passed {@link refuseIfDaemon}. */
export function backgroundWarnings(guest: Guest): string[] {
  const { port, leftRunning } = signsOf(guest);
  if (leftRunning) return ["The program left a process running, whose further work was not timed."];
  return port === undefined ? [] : ["The program listened on a port, but this suite sends it no requests."];
}
