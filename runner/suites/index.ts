import type { SuiteName } from "../../core/config.ts";
import { boot } from "./boot.ts";
import { http } from "./http.ts";
import { run } from "./run.ts";
import type { Suite } from "./suite.ts";

export const SUITES: Record<SuiteName, Suite> = {
  boot,
  run,
  http,
};
