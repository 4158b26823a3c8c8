/** Waits until a program is worth saving: it has started up, been warmed if that is wanted, and gone idle. */
import { UnikilnError } from "../../core/errors.ts";
import { discover } from "../discover.ts";
import { guestFailure, programEnded, reportsOf } from "../guest/failures.ts";
import type { Guest } from "../guest/guest.ts";
import { awaitAnswer, type Endpoint, isLoopback } from "../http/probe.ts";

export interface Readiness {
  /** By default, the first on which the program answers. */
  port?: number;
  /** Must give a good reply over HTTP. By default, any reply will do. */
  path?: string;
  /** The program is ready once it has printed this, and need not be a server. */
  text?: string;
  /** How many more times it is asked. */
  warmingRequests?: number;
  timeoutSeconds: number;
}

const NOT_A_SERVER = "If it is no server, name what it prints when it is ready, with --ready-text.";

function endedEarly(guest: Guest): UnikilnError {
  const { ending } = guest.console;
  if (ending && (ending.exitCode !== 0 || ending.signal !== 0)) return programEnded(guest, ending);
  const cause = "The program ended before it was ready, so there is nothing to save.";
  return guestFailure(guest, "program_failed", `${cause} A snapshot is for a program that keeps running.`);
}

async function awaitText(guest: Guest, text: string, timeoutSeconds: number): Promise<void> {
  await guest.started();
  const find = (): true | undefined => guest.console.text().includes(guest.console.redact(text)) || undefined;
  if (await guest.until(find, timeoutSeconds * 1000)) return;
  const cause = `The program did not print ${JSON.stringify(text)} in ${timeoutSeconds} s.`;
  throw guestFailure(guest, "program_timed_out", `${cause} Check the text, or raise the time limit.`);
}

/** Gives what to warm it with, unless it speaks no protocol that we know. */
async function awaitServer(guest: Guest, readiness: Readiness): Promise<Endpoint | undefined> {
  const { port, path, warmingRequests, timeoutSeconds } = readiness;
  const listener = (): number | undefined =>
    reportsOf(guest.console.reports, "listen").find((it) => !isLoopback(it.address))?.port;
  await guest.started();
  if (!guest.machine.networked || !(await guest.until(listener, timeoutSeconds * 1000))) {
    const cause = guest.machine.networked
      ? `The program did not listen on 0.0.0.0 in ${timeoutSeconds} s.`
      : "This image has no network, so its program cannot answer.";
    throw guestFailure(guest, "program_not_listening", `${cause} ${NOT_A_SERVER}`);
  }
  const request = { path: path ?? "/", ...(path !== undefined && { protocol: "http" as const }) };
  try {
    const serving = await discover(guest, { request, port, timeoutSeconds, mayEnd: false });
    return serving && { ...request, ...serving };
  } catch (error) {
    // A server that refuses a request which nobody asked for is still up.
    const isUp = error instanceof UnikilnError && error.code === "bad_response";
    if (!isUp || path !== undefined || warmingRequests) throw error;
    return undefined;
  }
}

export async function awaitReady(guest: Guest, readiness: Readiness): Promise<void> {
  const { text, port, path, warmingRequests = 0, timeoutSeconds } = readiness;
  try {
    if (text !== undefined) await awaitText(guest, text, timeoutSeconds);
    const isServer = text === undefined || port !== undefined || path !== undefined || warmingRequests > 0;
    const endpoint = isServer ? await awaitServer(guest, readiness) : undefined;
    for (let sent = 0; endpoint && sent < warmingRequests; sent++)
      await awaitAnswer(guest, endpoint, timeoutSeconds);
    await guest.idle();
    guest.throwIfStopped();
  } catch (error) {
    throw guest.console.ending ? endedEarly(guest) : error;
  }
}
