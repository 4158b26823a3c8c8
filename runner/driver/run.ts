/** What the steps of a run share. */
import type { RunSettings } from "../../core/config.ts";
import type { UnikilnError } from "../../core/errors.ts";
import type { SuiteName } from "../../core/suites.ts";
import type { CpuPlan } from "../../host/cpus.ts";
import type { Rig } from "../boot.ts";
import type { Entrant } from "../lineup.ts";
import type { Sampler } from "../sampler.ts";
import type { Suite, Workload } from "../suites/suite.ts";
import type { Reporter } from "./reporter.ts";

/** What is known before the first boot. */
export interface Setup {
  rig: Rig;
  entrants: Entrant[];
  /** Their names. The first is compared with each of the others. */
  targets: string[];
  cpus: CpuPlan;
  settings: RunSettings;
  sampler: Sampler;
  reporter: Reporter;
}

/** A run whose suite and workload are settled. */
export interface Run extends Setup {
  suiteName: SuiteName;
  suite: Suite;
  workload: Workload;
  /** Those that voided a part of the run, and not the whole. Their messages may quote the program. */
  failures: UnikilnError[];
  /** These quote nothing of the program. */
  warnings: string[];
}
