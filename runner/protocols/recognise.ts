/** Finds which protocol a port speaks. HTTP is asked first, so a server that answers it is sent nothing else. */
import type { Guest } from "../guest/guest.ts";
import { attempt, awaitAnswer, type Endpoint, keepAsking, overConnection } from "../http/probe.ts";
import { PROTOCOLS } from "./index.ts";
import { type Fault, isFault, type ProtocolName } from "./protocol.ts";

const NAMES = Object.keys(PROTOCOLS) as ProtocolName[];
/** A server that does not know a greeting may wait for more of it. */
const GREETING_TIMEOUT_MS = 10_000;

const UNKNOWN = [
  "The program speaks none of the protocols that have a suite: HTTP, HTTP/2, gRPC, Redis's, memcached's and",
  "PostgreSQL's, all without TLS. Measure it with a client of its own: --load COMMAND --metric NAME=REGEX.",
].join(" ");

/** What a server may speak that gave this fault for an HTTP request. */
function candidatesAfter({ status }: Fault): ProtocolName[] {
  if (status === undefined) return NAMES.filter((name) => !PROTOCOLS[name].over);
  // Some servers of HTTP/2 and gRPC refuse an HTTP/1.1 request in HTTP/1.1.
  return (status >= 400 && status < 500) || status === 505 ? ["http2"] : [];
}

/** Greets the port in all those protocols at once. Gives the first that is answered, or one that it carries. */
async function firstSpoken(
  guest: Guest,
  port: number,
  names: ProtocolName[],
  timeoutMs: number,
): Promise<ProtocolName | undefined> {
  const greet = async (name: ProtocolName): Promise<ProtocolName> => {
    const { isSpoken } = PROTOCOLS[name];
    const isAnswered =
      isSpoken && (await overConnection(guest, port, timeoutMs, (it) => isSpoken(it, timeoutMs)));
    return isAnswered ? name : Promise.reject();
  };
  const found = await Promise.any(names.map(greet)).catch(() => undefined);
  if (!found) return undefined;
  const carried = NAMES.filter((name) => PROTOCOLS[name].over === found);
  return (await firstSpoken(guest, port, carried, timeoutMs)) ?? found;
}

/** Waits for a good answer, in whichever protocol the server speaks. Throws as `awaitAnswer` does. */
export async function recognise(
  guest: Guest,
  endpoint: Endpoint,
  timeoutSeconds: number,
): Promise<ProtocolName> {
  const { port, headers, readyPath } = endpoint;
  const first = readyPath ? { port, headers, path: readyPath } : endpoint;
  const greetingMs = Math.min(GREETING_TIMEOUT_MS, timeoutSeconds * 1000);
  const ask = async (timeoutMs: number): Promise<{ protocol: ProtocolName } | Fault | undefined> => {
    const outcome = await attempt(guest, first, timeoutMs);
    if (!outcome || !isFault(outcome)) return outcome && { protocol: "http" };
    const protocol = await firstSpoken(guest, port, candidatesAfter(outcome), greetingMs);
    return protocol ? { protocol } : outcome;
  };
  const remedyOf = ({ status }: Fault): string => (status === undefined ? UNKNOWN : PROTOCOLS.http.remedy);
  const { protocol } = await keepAsking(guest, first, timeoutSeconds, ask, remedyOf);
  if (protocol !== "http" || readyPath) await awaitAnswer(guest, { ...endpoint, protocol }, timeoutSeconds);
  return protocol;
}
