/** Load from ab: HTTP/1.0, and a connection for each request. It sees a body's length, and not its bytes. */
import { type Finished, runChild } from "../../host/child.ts";
import { requireTool } from "../../host/tools.ts";
import { runGenerator } from "../guest/generator.ts";
import type { Generator, Totals } from "./load.ts";

/** `-t` alone would stop at 50,000 requests. */
const MOST_PER_SECOND = 500_000;

export async function abVersion(): Promise<string> {
  return /Version (\S+)/.exec((await runChild([requireTool("ab"), "-V"])).stdout)?.[1] ?? "unknown";
}

/**
 * The totals, or why there are none. ab leaves non-2xx replies out of its "Failed requests", and counts a
 * connection that is closed with no reply as complete, so the replies' bytes are checked against their number.
 */
export function parseAb({ exitCode, timedOut, stdout, stderr }: Finished): Totals | string {
  const number = (label: string): number =>
    Number(new RegExp(`${label}:? +([\\d.]+)`).exec(stdout)?.[1] ?? 0);
  if (timedOut) return "ab did not end";
  if (exitCode !== 0)
    return `ab stopped (${/^(apr_|Test aborted|socket).*/m.exec(stderr)?.[0] ?? stderr.trim()})`;
  const bytes = number("Total transferred");
  return {
    microseconds: number("Time taken for tests") * 1e6,
    replies: bytes === 0 ? 0 : number("Complete requests"),
    bytes,
    badStatuses: number("Non-2xx responses"),
    wrongBodies: 0,
    otherBodies: number(", Length"),
    socketErrors: number("\\(Connect") + number("Receive") + number("Exceptions") + number("Write errors"),
    p50: number(" 50%") * 1000,
    p90: number(" 90%") * 1000,
    p99: number(" 99%") * 1000,
  };
}

/** For a plain GET of a constant page with a 2xx status: ab can check no other. */
export function ab(bodyBytes: number): Generator {
  return async (guest, { endpoint, connections, seconds, timeoutSeconds, cpus }) => {
    const command = [
      [requireTool("ab"), "-q", "-c", `${connections}`, "-s", `${Math.ceil(timeoutSeconds)}`],
      ["-t", `${seconds}`, "-n", `${Math.min(seconds * MOST_PER_SECOND, 5e7)}`],
      [`http://${guest.address}:${endpoint.port}${endpoint.path}`],
    ].flat();
    // It has one thread, so one core shows how busy it is.
    const run = await runGenerator(guest, command, cpus.slice(-1), {
      timeoutMs: (seconds + timeoutSeconds + 5) * 1000,
    });
    const totals = parseAb(run);
    if (typeof totals === "string") return totals;
    // Its measure of a right length is the first reply that it gets.
    const firstBytes = Number(/Document Length: +(\d+)/.exec(run.stdout)?.[1]);
    if (
      totals.replies > 0 &&
      totals.badStatuses === 0 &&
      (totals.otherBodies > 0 || firstBytes !== bodyBytes)
    )
      return `some replies were cut short or had another body than the usual ${bodyBytes} bytes`;
    return { ...totals, usage: run.usage, output: run.stdout + run.stderr };
  };
}
