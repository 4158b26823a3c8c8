/**
 * Suites that put a server under load. Such a suite gives only a {@link Client}. Finding the warm-up, taking a timed
 * sample and counting instructions are then the same for all.
 */
import type { Guest } from "../guest/guest.ts";
import type { Loader } from "../warm-up.ts";
import { boot, bootValues } from "./boot.ts";
import { countPerOperation, type Operations } from "./counting.ts";
import type { Measurement, MetricSpec, Suite, Workload } from "./suite.ts";

export const RATE = { unit: "1/s", better: "higher" } as const;
export const MEMORY_IN_USE: MetricSpec = {
  name: "memory_in_use",
  label: "memory in use",
  unit: "B",
  better: "lower",
};

/** A load generator, and a server that has answered it. Each method throws if the server misbehaves. */
export interface Client extends Operations {
  /** When the server first answered, on the clock of `performance.now()`. Absent if that cannot be seen. */
  firstAnswerAtMs?: number;
  /** Loads it for about so many seconds, which are not measured. */
  warmUp: Loader;
  /** Loads it for about so many seconds, and gives the suite's own figures. */
  measure(seconds: number): Promise<Measurement>;
}

export interface LoadSuite extends Omit<Suite, "server" | "measure" | "loader" | "counting"> {
  /** What one operation of its load is called, such as "request" or "transaction". */
  operation: string;
  /** Waits for the server of a guest that has just been launched. */
  connect(guest: Guest, workload: Workload): Promise<Client>;
}

/** To the suite's own metrics it adds the memory in use, the times of the boot and the count. */
export function loadSuite({ operation, connect, metrics, ...rest }: LoadSuite): Suite {
  return {
    ...rest,
    server: "required",
    connect,
    metrics: [...metrics, MEMORY_IN_USE, ...boot.metrics],
    loader: async (guest, workload) => (await connect(guest, workload)).warmUp,
    async measure(guest, workload) {
      const client = await connect(guest, workload);
      await client.warmUp(workload.load.warmUpSeconds);
      const loaded = await client.measure(workload.load.measureSeconds);
      const values = {
        ...loaded.values,
        ...guest.memoryValues(),
        ...(await bootValues(guest, client.firstAnswerAtMs)),
      };
      const evidence = await client.finish();
      const warnings = [...(evidence.warnings ?? []), ...(loaded.warnings ?? [])];
      return { ...loaded, ...evidence, values, warnings };
    },
    counting: countPerOperation(operation, connect),
  };
}
