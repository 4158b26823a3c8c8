import type { Metric } from "../../core/result.ts";
import type { Guest } from "../guest/guest.ts";
import type { Endpoint } from "../http/probe.ts";

export interface MetricSpec extends Pick<Metric, "name" | "label" | "unit" | "better"> {
  /** The finest difference that its clock can tell, in its unit. */
  resolution?: number;
  /** Why it is never compared, if it never is. */
  note?: string;
}

export interface LoadTimes {
  warmUpSeconds: number;
  measureSeconds: number;
}

/** What a suite is to do with each guest. It is fixed before the first sample. */
export interface Workload {
  /** Where the program serves HTTP, if it does. */
  endpoint: Endpoint | undefined;
  timeoutSeconds: number;
  load: LoadTimes;
  generatorCpus: number[];
}

export interface Measurement {
  /** By metric name. A metric that has no meaning for the workload is left out of every sample. */
  values: Record<string, number>;
  /** What the generator printed. */
  output?: string;
  /** Stands for what the program gave, so that the targets can be checked against each other. */
  answer?: string;
  warnings?: string[];
}

export interface Suite {
  /** Whether the program must serve HTTP, may, or is not asked. */
  server: "required" | "optional" | "unused";
  /** The headline comes first. */
  metrics: [MetricSpec, ...MetricSpec[]];
  /** Takes one sample from a guest that has just been launched. Throws if the program misbehaves. */
  measure(guest: Guest, workload: Workload): Promise<Measurement>;
  /** Versions of the tools that it uses. */
  versions?(): Promise<Record<string, string>>;
}
