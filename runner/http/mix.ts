/** Workloads whose requests are not all alike: several by weight, or one with placeholders. */
import { fillPlaceholders, hasPlaceholder } from "../../core/placeholders.ts";
import type { Guest } from "../guest/guest.ts";
import type { HttpRequest } from "./request.ts";

export interface WeightedRequest extends HttpRequest {
  name?: string;
  weight?: number;
}

/** Where there is a mix, the workload's own request is the first of it. That is the one which shows a server ready. */
export interface HttpWorkload extends HttpRequest {
  mix?: WeightedRequest[];
}

export function requestsOf(workload: HttpWorkload): WeightedRequest[] {
  return workload.mix ?? [workload];
}

/** Whether two of its requests may differ. Only runner/load can then send them. */
export function isVaried({ mix = [], path, body = "" }: HttpWorkload): boolean {
  return mix.length > 1 || hasPlaceholder(path) || hasPlaceholder(body);
}

/** One round of the mix, as indices. Each comes as often as its weight, and as evenly spread as can be. */
export function roundOf(requests: WeightedRequest[]): number[] {
  const turns = requests.flatMap(({ weight = 1 }, index) =>
    Array.from({ length: weight }, (_, turn) => ({ index, at: (turn + 0.5) / weight })),
  );
  return turns.sort((a, b) => a.at - b.at).map(({ index }) => index);
}

const COUNTERS = new WeakMap<Guest, { last: number }>();

/** The last number that a request to this guest has taken. Probes and generators all count on from it. */
export function counterOf(guest: Guest): { last: number } {
  const counter = COUNTERS.get(guest) ?? { last: 0 };
  COUNTERS.set(guest, counter);
  return counter;
}

/** The request as it is sent next. */
export function withNextNumber(guest: Guest, request: HttpRequest): HttpRequest {
  const { path, body } = request;
  if (!isVaried({ path, body })) return request;
  const number = ++counterOf(guest).last;
  return { ...request, path: fillPlaceholders(path, number), body: body && fillPlaceholders(body, number) };
}

/** A bad status, with advice where it suggests that the request was meant to differ each time. */
export function describeStatus(status: number, { path, body }: HttpRequest): string {
  if (status !== 409 || isVaried({ path, body })) return `${status}`;
  return "409 (if each request needs a key of its own, write {{seq}} or {{random}} in its path or body)";
}
