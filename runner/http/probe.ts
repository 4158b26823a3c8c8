/** Waits for a guest's first good answer, and explains its absence. */
import type { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import type { RunSettings } from "../../core/config.ts";
import type { UnikilnError } from "../../core/errors.ts";
import { guestFailure, reportsOf } from "../guest/failures.ts";
import type { Guest } from "../guest/guest.ts";
import { PROTOCOLS } from "../protocols/index.ts";
import { type Fault, isFault, type Protocol, replyOf } from "../protocols/protocol.ts";
import { type HttpWorkload, requestsOf, withNextNumber } from "./mix.ts";
import type { Reply } from "./request.ts";

export interface Endpoint extends HttpWorkload, Pick<RunSettings, "readyPath" | "message"> {
  port: number;
  /** With `tcp` and `udp` the protocol above is unknown, so the server is asked nothing. */
  protocol?: RunSettings["protocol"] | "tcp" | "udp";
}

/** Short, so that one lost SYN does not cost the second that TCP would wait. */
const CONNECT_TIMEOUT_MS = 500;

/** For a server that is asked nothing. That it takes a connection is its answer. */
const BARE_TCP: Protocol = {
  title: "TCP",
  async ask(socket) {
    socket.destroy();
    return replyOf("");
  },
  describe: () => "Connecting",
  remedy: "Set the port to one where it listens.",
};

export function protocolOf({ protocol = "http" }: Pick<Endpoint, "protocol">): Protocol {
  return protocol === "tcp" || protocol === "udp" ? BARE_TCP : PROTOCOLS[protocol];
}

function connectTimeoutMs({ target, launchedAtMs }: Guest): number {
  const own = target.startup?.connectTimeoutMs?.(performance.now() - launchedAtMs);
  return Math.min(CONNECT_TIMEOUT_MS, own ?? CONNECT_TIMEOUT_MS);
}

/** Lends `work` a new connection, which is closed if the guest stops. Gives nothing if none is accepted. */
export async function overConnection<T>(
  guest: Guest,
  port: number,
  connectMs: number,
  work: (socket: Socket) => Promise<T>,
): Promise<T | undefined> {
  const socket = await guest.connect(port, connectMs).catch(() => undefined);
  if (!socket) return undefined;
  const abandon = (): void => void socket.destroy();
  guest.stopped.addEventListener("abort", abandon);
  if (guest.stopped.aborted) abandon();
  return work(socket).finally(() => guest.stopped.removeEventListener("abort", abandon));
}

/** Asks once. Gives nothing if no connection is accepted. */
export async function attempt(
  guest: Guest,
  endpoint: Endpoint,
  timeoutMs: number,
  connectMs: number = connectTimeoutMs(guest),
): Promise<Reply | Fault | undefined> {
  if (endpoint.protocol === "udp") return replyOf("");
  return overConnection(guest, endpoint.port, connectMs, (socket) =>
    protocolOf(endpoint).ask(socket, withNextNumber(guest, endpoint), timeoutMs),
  ).catch(({ message }: Error) => ({ text: message, isFinal: false }));
}

/** Asks once, and says if a good reply came. */
export async function answersOnce(
  guest: Guest,
  endpoint: Endpoint,
  timeoutSeconds: number,
): Promise<boolean> {
  const outcome = await attempt(guest, endpoint, timeoutSeconds * 1000, timeoutSeconds * 1000);
  guest.throwIfStopped();
  return outcome !== undefined && !isFault(outcome);
}

/** Repeats `ask` until it gives no fault. The time counts from the program's start, or from now if later. */
export async function keepAsking<T extends object>(
  guest: Guest,
  endpoint: Endpoint,
  timeoutSeconds: number,
  ask: (timeoutMs: number) => Promise<T | Fault | undefined>,
  remedyOf: (fault: Fault) => string = () => protocolOf(endpoint).remedy,
): Promise<T> {
  await guest.started();
  const deadline = performance.now() + timeoutSeconds * 1000;
  let fault: Fault | undefined;
  while (performance.now() < deadline && !fault?.isFinal) {
    const outcome = await ask(deadline - performance.now());
    if (outcome && !isFault(outcome)) return outcome;
    guest.throwIfStopped();
    fault = outcome?.isFinal ? outcome : (fault ?? outcome);
    // Asking takes the guest's time, so ask only as often as a resolution of 1% needs.
    await sleep((performance.now() - guest.launchedAtMs) / 100);
  }
  if (!fault) throw notListening(guest, timeoutSeconds, endpoint.port);
  const cause = `${protocolOf(endpoint).describe(endpoint)} on port ${endpoint.port} failed: ${fault.text}`;
  throw guestFailure(guest, "bad_response", `${cause}. ${remedyOf(fault)}`);
}

/** Asks until a reply is good, first of the readiness path if there is one. */
export async function awaitAnswer(guest: Guest, endpoint: Endpoint, timeoutSeconds: number): Promise<Reply> {
  const { port, headers, readyPath } = endpoint;
  const protocol = endpoint.protocol === "http2" ? "http2" : "http";
  if (readyPath) await awaitAnswer(guest, { port, protocol, headers, path: readyPath }, timeoutSeconds);
  return keepAsking<Reply>(guest, endpoint, timeoutSeconds, (timeoutMs) =>
    attempt(guest, endpoint, timeoutMs),
  );
}

/** A good reply to each request of the workload, in the order of their list. */
export async function awaitEach(guest: Guest, endpoint: Endpoint, timeoutSeconds: number): Promise<Reply[]> {
  const { port, protocol } = endpoint;
  const replies: Reply[] = [];
  for (const request of requestsOf(endpoint))
    replies.push(
      await awaitAnswer(guest, { ...request, port, protocol, readyPath: undefined }, timeoutSeconds),
    );
  return replies;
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
  const remedy = guest.target.startup?.silenceRemedy;
  if (remedy) message = `Nothing answered on ${where} in ${timeoutSeconds} s. ${remedy}`;
  if (other)
    message = `The program listens on port ${other.port}, not on ${where}. Set the port to ${other.port}.`;
  if (hidden)
    message = `The program listens on port ${hidden.port} of ${hidden.address} alone, which cannot be reached from outside the guest. Make it listen on 0.0.0.0.`;
  return guestFailure(guest, "program_not_listening", message);
}
