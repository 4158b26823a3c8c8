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
/** Another boot may take longer to warm up than the one that was watched. */
const ALLOWANCE = 1.25;
/**
 * A first spell at under this share of the later rate is the sign of a compiler at work. Its rate may rest for
 * many seconds before it jumps, so it must then hold for that long.
 */
const COLD_START = { share: 0.7, holdSeconds: 20 };
/** Of load, after which the search ends once it has its least number of spells. */
const SEARCH_LIMIT_SECONDS = 90;
const UNSETTLED_WARM_UP_SECONDS = 30;
/** The requests that are on their way when a window ends are not counted, so they must be a small part. */
const WINDOW_ROUNDS = 10;
const MAX_WINDOW_SECONDS = 60;

interface Step extends Spell {
  seconds: number;
  /** The seconds of load up to its end. */
  endsAt: number;
}

function speedOf(steps: Step[]): number {
  return median(steps.map(({ speed }) => speed));
}

/** The warm-up that brings the rate to its steady level. Absent if the steps do not show such a level. */
function steadyAfter(steps: Step[], firstSpeed: number): number | undefined {
  const third = Math.max(2, Math.floor(steps.length / 3));
  const level = speedOf(steps.slice(-third));
  const { rounds = Number.POSITIVE_INFINITY, endsAt = 0 } = steps.at(-1) ?? {};
  // Part of a round is cut off from each spell, which blurs a slow server's rate.
  const margin = 1 + Math.max(TOLERANCE, 0.5 / rounds);
  const isLevel = (speed: number): boolean => speed * margin >= level && speed <= level * margin;
  if (!isLevel(speedOf(steps.slice(-2 * third, -third))) || !isLevel(speedOf(steps.slice(-2))))
    return undefined;

  const isRising = (steps[0]?.speed ?? 0) < level;
  const first = steps.find(({ speed }) => isLevel(speed) || speed > level === isRising);
  const arrival = first ? first.endsAt - first.seconds : endsAt;
  const startedCold = firstSpeed < COLD_START.share * level;
  if (startedCold && endsAt - arrival < COLD_START.holdSeconds) return undefined;
  return Math.max(1, Math.floor(arrival * ALLOWANCE));
}

function windowFor(steps: Step[]): number {
  const windows = steps
    .slice(-3)
    .map(({ seconds, rounds }) => (rounds ? (WINDOW_ROUNDS * seconds) / rounds : 0));
  return Math.min(MAX_WINDOW_SECONDS, Math.ceil(median(windows)));
}

/** Loads a fresh server in spells until its rate is steady, or the limit is reached. Gives nothing if it fails. */
export async function findNeeds(load: Loader): Promise<Needs | undefined> {
  const steps: Step[] = [];
  const unsettled = { warmUpSeconds: UNSETTLED_WARM_UP_SECONDS, isSteady: false };
  let firstSpeed: number | undefined;
  for (let seconds = 1, endsAt = 0; ; ) {
    const spell = await load(seconds);
    if (!spell) return undefined;
    firstSpeed ??= spell.speed;
    endsAt += seconds;
    const isOver = endsAt >= SEARCH_LIMIT_SECONDS;
    if (spell.rounds !== undefined && spell.rounds < 1) {
      // The spell was too short to show a rate.
      if (endsAt + 2 * seconds > SEARCH_LIMIT_SECONDS)
        return { ...unsettled, windowSeconds: MAX_WINDOW_SECONDS };
      seconds *= 2;
      continue;
    }
    steps.push({ ...spell, seconds, endsAt });
    if (steps.length < LEAST_SPELLS) continue;
    const warmUpSeconds = steadyAfter(steps, firstSpeed);
    if (warmUpSeconds) return { warmUpSeconds, windowSeconds: windowFor(steps), isSteady: true };
    if (isOver) return { ...unsettled, windowSeconds: windowFor(steps) };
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
      `${targetLabel(target)}: The rate did not become steady under load, so the figure depends on when it was taken. Try a longer warm-up.`,
  );
}
