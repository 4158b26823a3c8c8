/** Waits for a guest's first good HTTP answer, and explains its absence. */
import { setTimeout as sleep } from "node:timers/promises";
import type { UnikilnError } from "../../core/errors.ts";
import { guestFailure, reportsOf } from "../guest/failures.ts";
import type { Guest } from "../guest/guest.ts";
import { get, type Reply } from "./request.ts";

export interface Endpoint {
  port: number;
  path: string;
}

/** Short, so that one lost SYN does not cost the second that TCP would wait. */
const CONNECT_TIMEOUT_MS = 500;

/** What the guest did instead of answering, where it accepted the connection. */
interface Fault {
  text: string;
  /** Whether asking again could help. */
  isFinal: boolean;
}

async function attempt(
  guest: Guest,
  { port, path }: Endpoint,
  timeoutMs: number,
): Promise<Reply | Fault | undefined> {
  const socket = await guest.connect(port, CONNECT_TIMEOUT_MS).catch(() => undefined);
  if (!socket) return undefined;
  const abandon = (): void => void socket.destroy();
  guest.stopped.addEventListener("abort", abandon);
  if (guest.stopped.aborted) abandon();
  try {
    const reply = await get(socket, path, timeoutMs);
    if (reply.status >= 200 && reply.status < 400) return reply;
    // A server that is still starting may well say 503.
    return { text: `the status was ${reply.status}`, isFinal: reply.status < 500 };
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    const isGarbled = code?.startsWith("HPE_") ?? false;
    return { text: isGarbled ? "the reply was not HTTP" : message, isFinal: isGarbled };
  } finally {
    guest.stopped.removeEventListener("abort", abandon);
  }
}

/** Asks until a reply has a status of 2xx or 3xx. The time counts from the program's start, or from now if later. */
export async function awaitAnswer(guest: Guest, endpoint: Endpoint, timeoutSeconds: number): Promise<Reply> {
  await guest.started();
  const deadline = performance.now() + timeoutSeconds * 1000;
  let fault: Fault | undefined;
  while (performance.now() < deadline && !fault?.isFinal) {
    const outcome = await attempt(guest, endpoint, deadline - performance.now());
    if (outcome && "status" in outcome) return outcome;
    guest.throwIfStopped();
    fault = outcome?.isFinal ? outcome : (fault ?? outcome);
    // Asking takes the guest's time, so ask only as often as a resolution of 1% needs.
    await sleep((performance.now() - guest.launchedAtMs) / 100);
  }
  if (!fault) throw notListening(guest, timeoutSeconds, endpoint.port);
  const cause = `GET ${endpoint.path} on port ${endpoint.port} failed: ${fault.text}`;
  const remedy = "Set the port and path to a page that the program serves over plain HTTP.";
  throw guestFailure(guest, "bad_response", `${cause}. ${remedy}`);
}

export function isLoopback(address: string): boolean {
  return /^(::ffff:)?127\./.test(address) || address === "::1";
}

/** `port` is the one that was tried, if any was. */
export function notListening(guest: Guest, timeoutSeconds: number, port?: number): UnikilnError {
  const listeners = reportsOf(guest.console.reports, "listen");
  const hidden = listeners.find((it) => isLoopback(it.address) && it.port === (port ?? it.port));
  const other = listeners.find((it) => !isLoopback(it.address) && it.port !== port);
  const where = port === undefined ? "any port" : `port ${port}`;
  let message = `The program did not listen on ${where} in ${timeoutSeconds} s. Check its arguments and environment, or raise the time limit.`;
  if (other)
    message = `The program listens on port ${other.port}, not on ${where}. Set the port to ${other.port}, or leave it out.`;
  if (hidden)
    message = `The program listens on port ${hidden.port} of ${hidden.address} alone, which cannot be reached from outside the guest. Make it listen on 0.0.0.0.`;
  return guestFailure(guest, "program_not_listening", message);
}
