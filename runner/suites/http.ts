/** Requests a second over kept-alive connections. Only whole replies with a good status count. */
import { UnikilnError } from "../../core/errors.ts";
import { guestFailure } from "../guest/failures.ts";
import type { Guest } from "../guest/guest.ts";
import { awaitAnswer } from "../http/probe.ts";
import type { Reply } from "../http/request.ts";
import { applyLoad, CONNECTIONS, type Load, wrkVersion } from "../http/wrk.ts";
import { boot, bootValues } from "./boot.ts";
import type { Suite } from "./suite.ts";

const SATURATED = 0.9;
/** A server may close a kept-alive connection just as a request is sent, so a few errors are no fault. */
const TOLERATED_SOCKET_ERRORS = 0.01;

const LATENCY = {
  unit: "ms",
  better: "lower",
  note: "Each target was loaded to its own limit, so these latencies are not compared.",
} as const;

function check(guest: Guest, { replies, badStatuses, socketErrors }: Load, first: Reply): void {
  const fail = (what: string): UnikilnError =>
    guestFailure(
      guest,
      "bad_response",
      `Under load from ${CONNECTIONS} connections, ${what}. Errors are not throughput, so there is no result. The console output may say why.`,
    );
  if (replies === 0) throw fail("the server gave no whole reply");
  if (badStatuses > 0) throw fail(`${badStatuses} of ${replies} replies had a status of 400 or above`);
  // wrk may count an error each time that a server which announced it would close does so.
  const expected = first.keepsAlive ? 0 : replies;
  if (socketErrors - expected > replies * TOLERATED_SOCKET_ERRORS) {
    throw fail(`${socketErrors} requests met a broken connection while ${replies} were answered`);
  }
}

function warningsOf(load: Load, first: Reply): string[] {
  return [
    load.utilisation >= SATURATED && "The load generator was saturated, so the true rate may be higher.",
    !first.keepsAlive && "The server closes each connection, so the rate includes connecting.",
    first.keepsAlive &&
      load.socketErrors > 0 &&
      "A few connections broke under load. Their requests were not counted.",
    first.status >= 300 &&
      `The path answers with a redirect (${first.status}), so that is what was measured.`,
  ].filter((warning) => warning !== false);
}

export const http: Suite = {
  server: "required",
  metrics: [
    { name: "requests_per_second", label: "requests per second", unit: "1/s", better: "higher" },
    { name: "latency_p50", label: "median latency", ...LATENCY },
    { name: "latency_p99", label: "99th percentile latency", ...LATENCY },
    { name: "memory_in_use", label: "memory in use", unit: "B", better: "lower" },
    ...boot.metrics,
  ],
  async measure(guest, { endpoint, timeoutSeconds, load: times, generatorCpus }) {
    if (!endpoint) throw new UnikilnError("internal", "The http suite needs a port.");
    const first = await awaitAnswer(guest, endpoint, timeoutSeconds);
    const warmUp = await applyLoad(guest, endpoint, times.warmUpSeconds, generatorCpus);
    const load = await applyLoad(guest, endpoint, times.measureSeconds, generatorCpus);
    const memoryBytes = guest.touchedMemoryBytes();
    check(guest, load, first);
    const last = await awaitAnswer(guest, endpoint, timeoutSeconds);
    const replies = [first, last].map(
      ({ status, bytes, digest }) => `${status}, ${bytes} bytes, SHA-256 ${digest}`,
    );
    return {
      values: {
        requests_per_second: (load.replies * 1e6) / load.microseconds,
        latency_p50: load.p50 / 1000,
        latency_p99: load.p99 / 1000,
        memory_in_use: memoryBytes,
        ...(await bootValues(guest, first)),
      },
      output: [
        `First reply: ${replies[0]}\n`,
        warmUp.output,
        load.output,
        `Last reply: ${replies[1]}\n`,
      ].join("\n"),
      answer: replies.join(),
      warnings: warningsOf(load, first),
    };
  },
  versions: async () => ({ wrk: await wrkVersion() }),
};
