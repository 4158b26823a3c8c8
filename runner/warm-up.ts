/**
 * Finds how long a server needs to reach a steady rate, and how long a window must be to measure it. Each target
 * is watched once, by this one rule, in a boot that is not measured. Every sample then gets the longest times.
 */
import type { RunSettings } from "../core/config.ts";
import type { Timing } from "../core/result.ts";
import { median } from "../core/statistics.ts";
import { targetLabel } from "../core/summary.ts";

/** A short spell of load. */
export interface Spell {
  /** Requests a second, or at a fixed rate whatever else rises as the server gets quicker. */
  speed: number;
  /** Replies for each connection. Absent where the load ends only with its last reply, and so cuts none off. */
  rounds?: number;
}

/** Loads a server for that long. Gives nothing if the server is failing, which a sample will then explain. */
export type Loader = (seconds: number) => Promise<Spell | undefined>;

export interface Needs {
  warmUpSeconds: number;
  windowSeconds: number;
  isSteady: boolean;
}

/** Two rates within this share of each other count as the same. */
const TOLERANCE = 0.1;
const LEAST_SPELLS = 5;
/** Of load, after which the search ends once it has its least number of spells. */
const SEARCH_LIMIT_SECONDS = 45;
const MAX_WARM_UP_SECONDS = 30;
/** The requests that are on their way when a window ends are not counted, so they must be a small part. */
const WINDOW_ROUNDS = 10;
const MAX_WINDOW_SECONDS = 60;

interface Step extends Spell {
  seconds: number;
  /** The seconds of load up to its end. */
  endsAt: number;
}

/** The median speed of the last third of the steps, and of the third before that. */
function lastThirds(steps: Step[]): { earlier: number; latest: number; tolerance: number } {
  const count = Math.max(2, Math.floor(steps.length / 3));
  const speedOf = (some: Step[]): number => median(some.map(({ speed }) => speed));
  // Up to one round is cut off from each spell, which blurs a slow server's rate.
  const blur = 1 / (steps.at(-1)?.rounds ?? Number.POSITIVE_INFINITY);
  return {
    earlier: speedOf(steps.slice(-2 * count, -count)),
    latest: speedOf(steps.slice(-count)),
    tolerance: Math.max(TOLERANCE, blur / 2),
  };
}

function needsOf(steps: Step[]): Needs {
  const { earlier, latest, tolerance } = lastThirds(steps);
  const isSteady = Math.abs(Math.log(latest / earlier)) <= Math.log(1 + tolerance);
  const isRising = (steps[0]?.speed ?? 0) < latest;
  const arrival = steps.find(({ speed }) =>
    isRising ? speed * (1 + tolerance) >= latest : speed <= latest * (1 + tolerance),
  );
  const windows = steps
    .slice(-3)
    .map(({ seconds, rounds }) => (rounds ? (WINDOW_ROUNDS * seconds) / rounds : 0));
  return {
    warmUpSeconds: Math.min(MAX_WARM_UP_SECONDS, (isSteady && arrival?.endsAt) || MAX_WARM_UP_SECONDS),
    windowSeconds: Math.min(MAX_WINDOW_SECONDS, Math.ceil(median(windows))),
    isSteady,
  };
}

/** Loads a fresh server in spells until its rate is steady, or the limit is reached. */
export async function findNeeds(load: Loader): Promise<Needs> {
  const steps: Step[] = [];
  for (let seconds = 1, endsAt = 0; ; ) {
    const spell = await load(seconds);
    if (!spell) return { warmUpSeconds: 1, windowSeconds: 0, isSteady: true };
    endsAt += seconds;
    if (spell.rounds !== undefined && spell.rounds < 1) {
      // The spell was too short to show a rate.
      if (endsAt >= SEARCH_LIMIT_SECONDS)
        return { warmUpSeconds: MAX_WARM_UP_SECONDS, windowSeconds: MAX_WINDOW_SECONDS, isSteady: false };
      seconds *= 2;
      continue;
    }
    steps.push({ ...spell, seconds, endsAt });
    if (steps.length < LEAST_SPELLS) continue;
    const needs = needsOf(steps);
    if (needs.isSteady || endsAt >= SEARCH_LIMIT_SECONDS) return needs;
  }
}

/**
 * The times for every sample of a run. What the settings give is kept as it is.
 * `onServer` boots a target for `search`, and gives nothing if that target is to be passed over.
 */
export async function findTiming(
  targets: string[],
  standardSeconds: number,
  { durationSeconds, warmUpSeconds }: Pick<RunSettings, "durationSeconds" | "warmUpSeconds">,
  onServer: (target: string, search: typeof findNeeds) => Promise<Needs | undefined>,
): Promise<Timing> {
  const timing: Timing = { windowSeconds: standardSeconds, warmUpSeconds: 1, unsettled: [] };
  for (const target of targets) {
    const needs = await onServer(target, findNeeds);
    if (!needs) continue;
    timing.windowSeconds = durationSeconds ?? Math.max(timing.windowSeconds, needs.windowSeconds);
    timing.warmUpSeconds = Math.max(timing.warmUpSeconds, needs.warmUpSeconds);
    if (!needs.isSteady) timing.unsettled.push(target);
  }
  return { ...timing, warmUpSeconds: warmUpSeconds ?? timing.warmUpSeconds };
}

export function timingWarnings({ unsettled }: Timing): string[] {
  return unsettled.map(
    (target) =>
      `${targetLabel(target)}: The rate was not steady after ${SEARCH_LIMIT_SECONDS} s of load, so the figure depends on when it was taken. Try a longer warm-up.`,
  );
}
