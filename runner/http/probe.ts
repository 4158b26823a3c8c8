/** Waits for a guest's first good HTTP answer, and explains its absence. */
import { setTimeout as sleep } from "node:timers/promises";
import type { RunSettings } from "../../core/config.ts";
import type { UnikilnError } from "../../core/errors.ts";
import { guestFailure, reportsOf } from "../guest/failures.ts";
import type { Guest } from "../guest/guest.ts";
import { ping } from "../redis/ping.ts";
import { describeStatus, type HttpWorkload, requestsOf, withNextNumber } from "./mix.ts";
import { goodStatuses, methodOf, type Reply, send } from "./request.ts";

export interface Endpoint extends HttpWorkload, Pick<RunSettings, "readyPath"> {
  port: number;
  /** With `tcp` and `udp` the protocol above is unknown, so the server is asked nothing. */
  protocol?: RunSettings["protocol"] | "tcp" | "udp";
}

/** Short, so that one lost SYN does not cost the second that TCP would wait. */
const CONNECT_TIMEOUT_MS = 500;

/** What the guest did instead of answering, where it accepted the connection. */
interface Fault {
  text: string;
  /** Whether asking again could help. */
  isFinal: boolean;
}

function connectTimeoutMs({ target, launchedAtMs }: Guest): number {
  const own = target.startup?.connectTimeoutMs?.(performance.now() - launchedAtMs);
  return Math.min(CONNECT_TIMEOUT_MS, own ?? CONNECT_TIMEOUT_MS);
}

function judge(reply: Reply, endpoint: Endpoint): Reply | Fault {
  const [least, greatest] = goodStatuses(endpoint);
  // A server that is still starting may well say 503.
  if (reply.status < least || reply.status > greatest)
    return { text: `the status was ${describeStatus(reply.status, endpoint)}`, isFinal: reply.status < 500 };
  if (reply.body.includes(endpoint.expect ?? "")) return reply;
  return { text: `the body lacked the expected text ${JSON.stringify(endpoint.expect)}`, isFinal: true };
}

/** Stands for the answer of a server that is asked nothing. */
function emptyReply(): Reply {
  return {
    status: 200,
    bytes: 0,
    body: Buffer.alloc(0),
    digest: "",
    keepsAlive: false,
    atMs: performance.now(),
  };
}

async function attempt(
  guest: Guest,
  endpoint: Endpoint,
  timeoutMs: number,
  connectMs: number = connectTimeoutMs(guest),
): Promise<Reply | Fault | undefined> {
  if (endpoint.protocol === "udp") return emptyReply();
  const socket = await guest.connect(endpoint.port, connectMs).catch(() => undefined);
  if (!socket) return undefined;
  if (endpoint.protocol === "tcp") {
    socket.destroy();
    return emptyReply();
  }
  const abandon = (): void => void socket.destroy();
  guest.stopped.addEventListener("abort", abandon);
  if (guest.stopped.aborted) abandon();
  try {
    if (endpoint.protocol === "redis") return await ping(socket, timeoutMs);
    return judge(await send(socket, withNextNumber(guest, endpoint), timeoutMs), endpoint);
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    const isGarbled = code?.startsWith("HPE_") ?? false;
    return { text: isGarbled ? "the reply was not HTTP" : message, isFinal: isGarbled };
  } finally {
    guest.stopped.removeEventListener("abort", abandon);
  }
}

/** Asks once, and says if a good reply came. */
export async function answersOnce(
  guest: Guest,
  endpoint: Endpoint,
  timeoutSeconds: number,
): Promise<boolean> {
  const outcome = await attempt(guest, endpoint, timeoutSeconds * 1000, timeoutSeconds * 1000);
  guest.throwIfStopped();
  return outcome !== undefined && "status" in outcome;
}

/** Asks until a reply is good, first of the readiness path if there is one. The time counts from the program's start, or from now if later. */
export async function awaitAnswer(guest: Guest, endpoint: Endpoint, timeoutSeconds: number): Promise<Reply> {
  const { port, headers, readyPath } = endpoint;
  if (readyPath) await awaitAnswer(guest, { port, headers, path: readyPath }, timeoutSeconds);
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
  const [asked, remedy] =
    endpoint.protocol === "redis"
      ? [
          "SET and GET",
          "Set the port to one where it speaks Redis's protocol, with no password or protected mode.",
        ]
      : [
          `${methodOf(endpoint)} ${endpoint.path}`,
          "Set the port, path and request to ones that the program serves over plain HTTP.",
        ];
  const cause = `${asked} on port ${port} failed: ${fault.text}`;
  throw guestFailure(guest, "bad_response", `${cause}. ${remedy}`);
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
    message = `The program listens on port ${other.port}, not on ${where}. Set the port to ${other.port}, or leave it out.`;
  if (hidden)
    message = `The program listens on port ${hidden.port} of ${hidden.address} alone, which cannot be reached from outside the guest. Make it listen on 0.0.0.0.`;
  return guestFailure(guest, "program_not_listening", message);
}
