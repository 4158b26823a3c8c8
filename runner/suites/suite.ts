/** What a suite is. The driver knows suites by this alone. */

import type { RunSettings } from "../../core/config.ts";
import { UnikilnError } from "../../core/errors.ts";
import type { Manifest } from "../../core/image.ts";
import type { CountedLoad, Hindrance, Metric, Result } from "../../core/result.ts";
import type { Answer } from "../answers.ts";
import type { Capability } from "../capabilities.ts";
import type { LoadPlace } from "../command/places.ts";
import type { Guest } from "../guest/guest.ts";
import type { Endpoint } from "../http/probe.ts";
import type { Image } from "../image.ts";
import type { Target } from "../targets/target.ts";
import type { Loader } from "../warm-up.ts";
import type { Client } from "./load-suite.ts";

export interface MetricSpec extends Pick<Metric, "name" | "label" | "unit" | "better" | "detail"> {
  /** The finest difference that its clock can tell, in its unit. */
  resolution?: number;
  /** Whether it times the boot, and not the program's work. */
  isOfBoot?: boolean;
  /** Why it is never compared, if it never is. */
  note?: string;
}

export interface LoadTimes {
  warmUpSeconds: number;
  measureSeconds: number;
}

/** What a suite is to do with each guest. It is fixed before the first sample. */
export interface Workload {
  /** Where the program serves, if it does. */
  endpoint: Endpoint | undefined;
  timeoutSeconds: number;
  load: LoadTimes;
  generatorCpus: number[];
  guestCpus: number[];
  settings: RunSettings;
  /** Where the user's own load command runs. */
  loadPlace?: LoadPlace;
}

/** `crowding` is a generator saturated because others took its cores, so a retake may do better. */
export type Limit = Hindrance | "crowding";

export interface Measurement {
  /** By metric name. A metric that has no meaning for the workload or the target is left out. */
  values: Record<string, number>;
  /** What the generator printed. */
  output?: string;
  /** What the server replied, so that the targets can be checked against each other. */
  answers?: Answer[];
  /** By metric name, what kept a value from being as good as the target can give. */
  hindrances?: Record<string, Limit | undefined>;
  warnings?: string[];
}

/** One of several boots that together make a sample. Each gives some of its values. */
export interface Stage {
  /** Gives the parts of the image's manifest that are to be replaced. */
  manifest?(own: Manifest): Partial<Manifest>;
  measure(guest: Guest): Promise<Measurement>;
}

/** How every counted boot of a run is to go. */
export interface CountPlan {
  load?: CountedLoad;
  warnings?: string[];
  /** Whether its boots must take turns. By default, several run at once. */
  runsAlone?: boolean;
  /** Takes one sample from a counted guest that has just been launched. Its values are the count and its parts. */
  measure(guest: Guest, workload: Workload): Promise<Measurement>;
}

/** How a suite counts instructions. counting.ts has the usual ways. */
export interface Counting {
  /** What the count is of, such as "instructions per request". */
  label: string;
  /** Whether guests must hold at their program's start and end. A target that cannot has no count. */
  holds?: boolean;
  /** As for a stage. */
  manifest?: Stage["manifest"];
  /** `onTrialGuest` boots the first target once more, counted, for `work`. */
  plan(
    workload: Workload,
    onTrialGuest: <T>(work: (guest: Guest) => Promise<T>) => Promise<T>,
  ): Promise<CountPlan>;
}

/** A boot that is in no pair. */
export interface Trial {
  /** What the result's raw data calls it. */
  label: string;
  /** Even less than the target is known to need. */
  memoryMib?: number;
  /** Variables that are no secret. */
  env?: Record<string, string>;
  /** From launch. After it the trial fails. */
  limitMs?: number;
}

/** What a run offers to a suite that chooses its own boots. */
export interface Lab {
  targets: string[];
  memoryMib: number;
  offers(target: string, capability: Capability): boolean;
  /** Memory in which the target's kernel does not even fit. */
  tooLittleMib(target: string): Promise<number>;
  /** Boots a fresh guest for `work`. Its evidence is kept, even if it fails. */
  trial(target: string, trial: Trial, work: (guest: Guest) => Promise<Measurement>): Promise<Measurement>;
  /** Logs a step that is done. */
  step(line: string): void;
  /** Gives up steps that were planned. */
  skip(steps: number): void;
}

export interface Suite {
  /** Whether the program must serve, may, or is not asked. */
  server: "required" | "optional" | "unused";
  /** What a required server speaks. By default, HTTP. */
  protocol?: RunSettings["protocol"];
  /** Whether a server that speaks no known protocol is still measured, though never asked. */
  acceptsAnyProtocol?: boolean;
  /** Whether a trial boot chooses it, for a server of its protocol or, if it uses no server, for a program that ends. */
  isDefault?: boolean;
  /** Whether it is the suite for this run when none is named, with no need of a trial boot. */
  claims?(settings: RunSettings, image: Image): boolean;
  /** The settings as the suite needs them, before any target is chosen. Throws, with the remedy, if it cannot run. */
  prepare?(settings: RunSettings, image: Image): RunSettings;
  /** Raised whenever a change to this suite makes new figures unlike old ones. See {@link versionOf}. */
  revision?: number;
  /** The headline comes first. */
  metrics: [MetricSpec, ...MetricSpec[]];
  /** The load for a profile, where the suite has no `connect` and that is not the usual one. */
  standardLoad?: { connections: number };
  /** By default, 3 and `/`. */
  standardSeconds?: number;
  standardPath?: string;
  /** Whether the program prints the figures itself, so that no record of its start or status is needed. */
  isSelfTimed?: boolean;
  /** Whether the program's standard output and error must agree between the targets. */
  comparesOutput?: boolean;
  /** Whether a sample that fails voids only its comparison, and not the run. */
  outlivesFailures?: boolean;
  /** Takes one sample from a guest that has just been launched. Throws if the program misbehaves. */
  measure?(guest: Guest, workload: Workload): Promise<Measurement>;
  /** With this, each guest is first readied by it and saved, and `measure` is given one that is restored from that. */
  beforeSnapshot?(guest: Guest, workload: Workload): Promise<void>;
  /** Waits for a server that has just been launched, and gives the load with which a sample warms it up. */
  loader?(guest: Guest, workload: Workload): Promise<Loader>;
  /** The same, and gives the whole of its load, for a profile. */
  connect?(guest: Guest, workload: Workload): Promise<Client>;
  /** In place of `measure`. */
  stages?(target: Target, workload: Workload): Stage[];
  /** Absent where a count has no meaning. */
  counting?: Counting;
  /** What follows the pairs. */
  exploration?: {
    /** About how many steps it takes for each target. */
    steps(settings: RunSettings): number;
    explore(lab: Lab, workload: Workload): Promise<Partial<Pick<Result, "metrics" | "sweep">>>;
  };
  /** The suite as these settings change it. */
  adapt?(settings: RunSettings): Suite;
  /** Versions of the tools that it uses. */
  versions?(): Promise<Record<string, string>>;
}

/** Raised whenever a change to the baseline or the method makes every suite's figures unlike old ones. */
const METHOD_VERSION = 2;

export function versionOf({ revision = 0 }: Suite): number {
  return METHOD_VERSION + revision;
}

/** What a generator needs of a workload that has a server. */
export function servedBy({ endpoint, timeoutSeconds, generatorCpus, guestCpus }: Workload): {
  endpoint: Endpoint;
  timeoutSeconds: number;
  cpus: number[];
  guestCpus: number[];
} {
  if (!endpoint) throw new UnikilnError("internal", "This suite needs a port.");
  return { endpoint, timeoutSeconds, cpus: generatorCpus, guestCpus };
}

/** Gives every one of those values the same hindrance. */
export function hindering(values: object, hindrance: Limit | undefined): Measurement["hindrances"] {
  return Object.fromEntries(Object.keys(values).map((name) => [name, hindrance]));
}
