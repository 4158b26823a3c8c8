/** 60,000 inserts into a file. */
import { selfTimed } from "./self-timed.ts";
import type { Suite } from "./suite.ts";

export const sqlite: Suite = selfTimed("sqlite", [
  { name: "insert_time", label: "time for 60,000 inserts", unit: "ms", better: "lower" },
]);
