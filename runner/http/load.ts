/** What the HTTP generators share, and the rules by which their replies count. */
import { z } from "zod";
import { type Answer, answerOf } from "../answers.ts";
import { whileWatching } from "../contention.ts";
import { guestFailure } from "../guest/failures.ts";
import { saturation, type Usage } from "../guest/generator.ts";
import type { Guest } from "../guest/guest.ts";
import type { Limit } from "../suites/suite.ts";
import type { Loader } from "../warm-up.ts";
import { describeStatus, isVaried, requestsOf } from "./mix.ts";
import { answersOnce, awaitAnswer, awaitEach, type Endpoint } from "./probe.ts";
import { goodStatuses, MAX_KEPT_BYTES, methodOf, type Reply } from "./request.ts";

export interface LoadPlan {
  endpoint: Endpoint;
  connections: number;
  /** 0 for a generator that makes a fixed number of requests. */
  seconds: number;
  /** How long the last replies may take. */
  timeoutSeconds: number;
  /** The generator's processors, and the guest's. */
  cpus: number[];
  guestCpus: number[];
  /** The body that the server has given each time so far, if it has. */
  usual?: Buffer;
}

/** Of all requests, or of one in a mix. */
const Replies = z.object({
  /** Whole replies, good or bad. */
  replies: z.number(),
  badStatuses: z.number(),
  /** One of those statuses, where the generator can tell. */
  badStatus: z.number().optional(),
  /** Those that lack the expected text. */
  wrongBodies: z.number(),
  /** Latencies, in microseconds. */
  p50: z.number(),
  p90: z.number(),
  p99: z.number(),
  p999: z.number().optional(),
});
export type Replies = z.infer<typeof Replies>;

export const Totals = Replies.extend({
  microseconds: z.number().positive(),
  bytes: z.number(),
  /** The replies that have the expected text, but are not the usual body. */
  otherBodies: z.number(),
  socketErrors: z.number(),
  // Only runner/load can tell the rest.
  /** Connections that were still waiting when the time ran out. */
  unanswered: z.number().optional(),
  /** In the order of the workload's requests. */
  byRequest: z.array(Replies).optional(),
  /** The last number that a request took. */
  lastNumber: z.number().optional(),
});
export type Totals = z.infer<typeof Totals>;

export interface Load extends Totals {
  usage: Usage;
  output: string;
}

/** Gives the load, or why there was none. */
export type Generator = (guest: Guest, plan: LoadPlan) => Promise<Load | string>;

/** A server may close a kept-alive connection just as wrk sends a request, so a few errors are no fault. */
const TOLERATED_SOCKET_ERRORS = 0.01;

/** The line of JSON that ends a generator's output. */
export function parseTotals(stdout: string): (Totals & { cpuSeconds: number }) | undefined {
  const line = stdout.split("\n").findLast((text) => text.startsWith("{"));
  return line === undefined ? undefined : Totals.extend({ cpuSeconds: z.number() }).parse(JSON.parse(line));
}

export function ratePerSecond({ replies, microseconds }: Pick<Totals, "replies" | "microseconds">): number {
  return (replies * 1e6) / microseconds;
}

function badRepliesOf(load: Totals, endpoint: Endpoint): string | undefined {
  for (const [index, request] of requestsOf(endpoint).entries()) {
    const { replies, badStatuses, badStatus, wrongBodies } = load.byRequest?.[index] ?? load;
    const [least, greatest] = goodStatuses(request);
    const bad = least === greatest ? `other than ${least}` : "of 400 or above";
    const all = endpoint.mix
      ? `${replies} replies to ${methodOf(request)} ${request.path}`
      : `${replies} replies`;
    const example = badStatus ? `, such as ${describeStatus(badStatus, request)}` : "";
    if (badStatuses > 0) return `${badStatuses} of ${all} had a status ${bad}${example}`;
    if (wrongBodies > 0) return `${wrongBodies} of ${all} lacked the expected text`;
  }
  return undefined;
}

function faultOf(
  load: Totals,
  { endpoint, seconds, timeoutSeconds }: LoadPlan,
  first: Reply,
): string | undefined {
  const { replies, socketErrors, unanswered } = load;
  const badReplies = badRepliesOf(load, endpoint);
  if (badReplies) return badReplies;
  if (replies === 0) return `the server gave no whole reply in ${seconds || timeoutSeconds} s`;
  if (unanswered) return `${unanswered} of them had no reply in ${timeoutSeconds} s`;
  // wrk may count an error each time that a server which announced it would close does so.
  const tolerated =
    unanswered === undefined ? replies * (TOLERATED_SOCKET_ERRORS + Number(!first.keepsAlive)) : 0;
  if (socketErrors <= tolerated) return undefined;
  return `${socketErrors} requests met a broken connection while ${replies} were answered`;
}

/** A server that has answered, and can be loaded. Only whole, good replies count. */
export class Server {
  readonly #outputs: string[] = [];
  readonly #warnings = new Set<string>();
  #otherBodies = 0;

  private constructor(
    private readonly guest: Guest,
    private readonly plan: Omit<LoadPlan, "connections" | "seconds">,
    readonly first: Reply,
    /** Whether its first two replies were the same. */
    readonly isConstant: boolean,
    /** If its requests vary: the first reply to each. */
    private readonly opening?: Reply[],
  ) {}

  static async reach(
    guest: Guest,
    {
      comparesWhole,
      ...plan
    }: Pick<LoadPlan, "endpoint" | "timeoutSeconds" | "cpus" | "guestCpus"> & { comparesWhole?: boolean },
  ): Promise<Server> {
    const first = await awaitAnswer(guest, plan.endpoint, plan.timeoutSeconds);
    if (isVaried(plan.endpoint))
      return new Server(
        guest,
        plan,
        first,
        false,
        await awaitEach(guest, plan.endpoint, plan.timeoutSeconds),
      );
    const second = await awaitAnswer(guest, plan.endpoint, plan.timeoutSeconds);
    const isConstant = first.digest === second.digest && first.bytes <= MAX_KEPT_BYTES;
    if (!isConstant || (plan.endpoint.expect !== undefined && !comparesWhole))
      return new Server(guest, plan, first, isConstant);
    return new Server(
      guest,
      { ...plan, endpoint: { ...plan.endpoint, expect: undefined }, usual: first.body },
      first,
      true,
    );
  }

  /** Its faults are not judged, since a server that is still warming up may be slow to answer at all. */
  async warmUp(generator: Generator, connections: number, seconds: number): Promise<Load | undefined> {
    const load = await generator(this.guest, { ...this.plan, connections, seconds });
    this.#outputs.push(typeof load === "string" ? load : load.output);
    // The server may still be working on requests that the generator left behind. This one queues after them.
    const isWell = await answersOnce(this.guest, this.plan.endpoint, this.plan.timeoutSeconds);
    return isWell && typeof load !== "string" ? load : undefined;
  }

  /** Spells of that load, for finding a warm-up. At a fixed rate, only the latency shows a server's speed. */
  loader(generator: Generator, connections: number, measure: "rate" | "latency" = "rate"): Loader {
    return async (seconds) => {
      const load = await this.warmUp(generator, connections, seconds);
      if (!load) return undefined;
      if (measure === "latency") return { speed: 1 / Math.max(1, load.p50) };
      // Only a generator that waits for the last replies knows how many connections were left unanswered.
      const rounds = load.unanswered === undefined ? load.replies / connections : undefined;
      return load.replies > 0 || rounds === 0 ? { speed: ratePerSecond(load), rounds } : undefined;
    };
  }

  async load(
    generator: Generator,
    connections: number,
    seconds: number,
  ): Promise<Load & { hindrance: Limit | undefined }> {
    const plan = { ...this.plan, connections, seconds };
    const { outcome: load, wasDisturbed } = await whileWatching(this.guest, plan.guestCpus, () =>
      generator(this.guest, plan),
    );
    const fault = typeof load === "string" ? load : faultOf(load, plan, this.first);
    if (fault || typeof load === "string") {
      throw this.#failure(`Under load from ${connections.toLocaleString("en-US")} connections, ${fault}.`);
    }
    this.#outputs.push(load.output);
    this.#otherBodies += load.otherBodies;
    if (this.first.keepsAlive && load.socketErrors > 0)
      this.#warnings.add("A few connections broke under load. Their requests were not counted.");
    return { ...load, hindrance: wasDisturbed ? "contention" : saturation(load.usage) };
  }

  /** Checks that the server still answers, and that a page which is constant was so under load too. */
  async finish(): Promise<{ output: string; answers: Answer[]; warnings: string[] }> {
    const { first } = this;
    const last = await awaitAnswer(this.guest, this.plan.endpoint, this.plan.timeoutSeconds);
    if (this.#otherBodies > 0) {
      const again = await awaitAnswer(this.guest, this.plan.endpoint, this.plan.timeoutSeconds);
      const remedy = "If the page is meant to vary, set `expect` to text that it always holds.";
      if (again.digest === last.digest)
        throw this.#failure(
          `The page is constant, but ${this.#otherBodies} replies under load had another body. ${remedy}`,
        );
    }
    if (first.status >= 300 && this.plan.endpoint.status === undefined)
      this.#warnings.add(`The path answers with a redirect (${first.status}), so that is what was measured.`);
    const [before, after] = [first, last].map(
      ({ status, bytes, digest }) => `${status}, ${bytes} bytes, SHA-256 ${digest}`,
    );
    return {
      output: [`First reply: ${before}\n`, ...this.#outputs, `Last reply: ${after}\n`].join("\n"),
      // A faster target has taken more of a varied load, and so may rightly hold other data by the end.
      answers: (this.opening ?? [first, last]).map((reply) => answerOf(reply, this.guest.console)),
      warnings: [...this.#warnings],
    };
  }

  #failure(cause: string): Error {
    return guestFailure(
      this.guest,
      "bad_response",
      `${cause} Errors are not throughput, so there is no figure.`,
    );
  }
}
