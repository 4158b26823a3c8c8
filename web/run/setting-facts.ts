/** Settings as a page lists them. */
import { conditionName } from "../../core/settings/effects.ts";
import { ALL_SETTINGS } from "../../core/settings/index.ts";
import { termOf, upperFirst } from "../../core/settings/setting.ts";
import { writeSetting } from "../launch/notations.ts";
import type { Fact } from "../ui/facts.tsx";

/** A body or a seed may be long. "Change settings" shows the whole. */
const SHOWN_LENGTH = 1000;

/** A fact for each setting that has a value, under its own name or its condition's. */
export function settingFacts(values: Record<string, unknown>): Fact[] {
  return Object.entries(ALL_SETTINGS).map(([name, declared]) => {
    const text = writeSetting(declared, values[name] ?? values[conditionName(name, declared)]);
    const shown = text.length > SHOWN_LENGTH ? `${text.slice(0, SHOWN_LENGTH)}…` : text;
    return [upperFirst(termOf(declared)), shown && [shown, declared.unit ?? []].flat().join(" ")];
  });
}
