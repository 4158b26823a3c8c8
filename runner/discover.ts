/** Finds out, from one boot that is not measured, whether a program serves or runs to an end, and where and what it serves. */
import { UnikilnError } from "../core/errors.ts";
import { refuseIfDaemon, refuseIfServer } from "./guest/background.ts";
import { guestFailure, programEnded, reportsOf } from "./guest/failures.ts";
import type { Guest } from "./guest/guest.ts";
import { awaitAnswer, type Endpoint, isLoopback, notListening } from "./http/probe.ts";
import { recognise } from "./protocols/recognise.ts";

const POLL_MS = 20;
/** When every port has failed, or none speaks HTTP, a program gets this long to open another, or to end. */
const GRACE_MS = 3000;
const MAX_PORTS = 8;

export type Serving = Required<Pick<Endpoint, "port" | "protocol">>;

/** Waits for a good answer on that port, in the request's protocol if it has one. */
async function reach(guest: Guest, endpoint: Endpoint, timeoutSeconds: number): Promise<Serving> {
  const { port, protocol } = endpoint;
  if (protocol) await awaitAnswer(guest, endpoint, timeoutSeconds);
  return { port, protocol: protocol ?? (await recognise(guest, endpoint, timeoutSeconds)) };
}

/** Asks on each port that the program opens, all at once, since any one might never reply. */
class Survey {
  readonly #answers: { serving: Serving; atMs: number }[] = [];
  readonly failures: unknown[] = [];
  readonly #asked = new Set<number>();
  #lastFailureAtMs = 0;

  ask(guest: Guest, request: Question["request"], secondsLeft: number): void {
    for (const { address, port } of reportsOf(guest.console.reports, "listen")) {
      if (isLoopback(address) || this.#asked.has(port) || this.#asked.size >= MAX_PORTS) continue;
      this.#asked.add(port);
      reach(guest, { ...request, port }, secondsLeft).then(
        (serving) => this.#answers.push({ serving, atMs: performance.now() }),
        (error) => {
          this.failures.push(error);
          this.#lastFailureAtMs = performance.now();
        },
      );
    }
  }

  /** The first port that speaks `preferred`. Any other must wait, so that the choice does not depend on a race. */
  choice(preferred: Serving["protocol"]): Serving | undefined {
    const best = this.#answers.find(({ serving }) => serving.protocol === preferred);
    return (best ?? this.#answers.find(({ atMs }) => performance.now() > atMs + GRACE_MS))?.serving;
  }

  /** It is also waiting while a port that has answered is not yet chosen. */
  get isWaiting(): boolean {
    return this.failures.length < this.#asked.size;
  }

  get hasGivenUp(): boolean {
    return (
      this.failures.length > 0 && !this.isWaiting && performance.now() > this.#lastFailureAtMs + GRACE_MS
    );
  }
}

export interface Question {
  request: Omit<Endpoint, "port">;
  /** Where it serves, if that is known. */
  port?: number;
  timeoutSeconds: number;
  /** Whether a program that ends, with status 0, is an answer. */
  mayEnd: boolean;
  /** Whether the answer is to choose the suite. */
  choosesSuite?: boolean;
}

/** Where and how `request` is answered, or `undefined` if the program ended well. */
export async function discover(
  guest: Guest,
  { request, port, timeoutSeconds, mayEnd, choosesSuite }: Question,
): Promise<Serving | undefined> {
  if (port !== undefined) return reach(guest, { ...request, port }, timeoutSeconds);
  const deadline = (await guest.started()).atMs + timeoutSeconds * 1000;
  const survey = new Survey();
  while ((performance.now() < deadline || survey.isWaiting) && !survey.hasGivenUp) {
    const secondsLeft = Math.ceil((deadline - performance.now()) / 1000);
    if (guest.machine.networked && secondsLeft > 0) survey.ask(guest, request, secondsLeft);
    const ending = await guest.until(() => guest.console.ending, POLL_MS);
    if (ending && mayEnd && ending.exitCode === 0 && ending.signal === 0) {
      refuseIfDaemon(guest);
      if (choosesSuite) refuseIfServer(guest);
      return undefined;
    }
    if (ending) throw programEnded(guest, ending);
    const serving = survey.choice(request.protocol ?? "http");
    if (serving) return serving;
  }

  const refusal = survey.failures.find(
    (error) => error instanceof UnikilnError && error.code === "bad_response",
  );
  if (survey.failures.length > 0) throw refusal ?? survey.failures[0];
  if (!mayEnd || reportsOf(guest.console.reports, "listen").length > 0)
    throw notListening(guest, timeoutSeconds);
  const remedy = "Check its arguments and environment, or raise the time limit.";
  throw guestFailure(
    guest,
    "program_timed_out",
    `The program neither ended nor listened on a port in ${timeoutSeconds} s. ${remedy}`,
  );
}
