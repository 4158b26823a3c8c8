/** What follows from the settings that a run states: its series, whether it is ranked, and what its suite ignores. */
import type { SuiteName } from "../suites.ts";
import { ALL_SETTINGS, type RunOverrides } from "./index.ts";
import { type Setting, termOf } from "./setting.ts";

interface Stated {
  name: string;
  value: unknown;
  declared: Setting;
}

/** Those that change something: an empty list, or the value that would hold anyhow, does not. */
function statedIn(settings: Record<string, unknown>, standardPath?: string): Stated[] {
  return Object.entries(ALL_SETTINGS).flatMap(([name, declared]) => {
    const value = settings[name];
    const isEmpty =
      value === undefined || (typeof value === "object" && Object.keys(value ?? {}).length === 0);
    return isEmpty || declared.isUsual?.(value, { settings, standardPath })
      ? []
      : [{ name, value, declared }];
  });
}

export function conditionName(name: string, { condition }: Setting): string {
  return typeof condition === "string" ? condition : name;
}

/** Those of a build's or a run's settings that change its program's work, by the names that a series stores. */
export function conditionsIn(settings: Record<string, unknown>): Record<string, unknown> {
  const conditions = statedIn(settings).filter(({ declared }) => declared.condition);
  return Object.fromEntries(
    conditions.map(({ name, value, declared }) => [conditionName(name, declared), value]),
  );
}

/** The setting behind one of a series' conditions. A few conditions have none. */
export function settingOfCondition(condition: string): Setting | undefined {
  return Object.entries(ALL_SETTINGS).find(([name, it]) => conditionName(name, it) === condition)?.[1];
}

/** A setting's name as words that fit in a sentence, such as "warm-up in seconds". */
export function describeSetting(declared: Setting): string {
  const { unit } = declared;
  return unit ? `${termOf(declared)} in ${unit === "s" ? "seconds" : unit}` : termOf(declared);
}

function isTakenBy(suite: SuiteName, { suites }: Setting): boolean {
  return suites?.includes(suite) ?? true;
}

export function unusedSettings(suite: SuiteName, settings: RunOverrides): string[] {
  return statedIn(settings)
    .filter(({ declared }) => !isTakenBy(suite, declared))
    .map(({ name }) => name);
}

export interface RunKind {
  suite: SuiteName;
  /** Whether the program was asked anything. If not, the request's settings had no effect. */
  serves: boolean;
  standardPath?: string;
}

/** Whether the program did the suite's own work, so that the run may be ranked. */
export function isStandard(settings: RunOverrides, { suite, serves, standardPath }: RunKind): boolean {
  return statedIn(settings, standardPath).every(
    ({ declared }) =>
      declared.ranked || !isTakenBy(suite, declared) || (declared.group === "request" && !serves),
  );
}

/** Whether a catalog entry's workload is just as its entry gives it, down to how it is reached and checked. */
export function leavesWorkloadAlone(settings: RunOverrides): boolean {
  return statedIn(settings).every(
    ({ declared: { ranked, condition, group } }) => ranked && !condition && group !== "request",
  );
}
