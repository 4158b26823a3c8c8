/** What a program is made to do while it is watched: take a suite's load, or run to its end. */
import { programEnded } from "../guest/failures.ts";
import type { Guest } from "../guest/guest.ts";
import type { Client } from "../suites/load-suite.ts";
import type { Workload } from "../suites/suite.ts";

export interface Subject {
  workload: Workload;
  /** Absent for a program that ends. */
  connect?(guest: Guest, workload: Workload): Promise<Client>;
}

/** The two parts of a server's load. Only the second is watched. */
export interface Phases {
  warmUp(client: Client): Promise<unknown>;
  watched(client: Client): Promise<unknown>;
}

export async function exercise(guest: Guest, { workload, connect }: Subject, phases: Phases): Promise<void> {
  if (connect) {
    const client = await connect(guest, workload);
    await phases.warmUp(client);
    await phases.watched(client);
  } else {
    // Being watched slows it.
    const ending = await guest.ended(2 * workload.timeoutSeconds);
    if (ending.exitCode !== 0 || ending.signal !== 0) throw programEnded(guest, ending);
  }
}
