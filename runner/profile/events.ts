/** What a request costs the unikernel in system calls, interrupts and the like. Sampling would add to these. */
import { COUNT_NAMES, type Profile } from "../../core/profile.ts";
import { guestFailure } from "../guest/failures.ts";
import type { Guest } from "../guest/guest.ts";
import type { Report } from "../guest/records.ts";
import type { Entrant } from "../lineup.ts";
import type { Sampler } from "../sampler.ts";
import type { Client } from "../suites/load-suite.ts";
import { exercise, type Subject } from "./exercise.ts";

type Totals = Record<string, unknown>;

const TOTALS_TIMEOUT_MS = 30_000;
const FIRST_BATCHES = 16;

/** Doubles the load until the time is up, so that opening its connections counts for little. Gives the operations. */
async function loadFor(client: Client, seconds: number): Promise<number> {
  const deadline = performance.now() + seconds * 1000;
  let operations = 0;
  do operations += await client.perform(Math.max(operations, FIRST_BATCHES * (client.batch ?? 1)));
  while (client.batch && performance.now() < deadline);
  return operations;
}

/** Takes a boot of its own. */
export function countEvents(
  sampler: Sampler,
  entrant: Entrant,
  subject: Subject,
): Promise<Pick<Profile, "counts" | "requests">> {
  let latest: Totals = {};
  let received = 0;
  function onReport(report: Report): void {
    if (report.event === "counts") [latest, received] = [report, received + 1];
  }
  async function freshTotals(guest: Guest): Promise<Totals> {
    // The next may have been on its way already.
    const fresh = received + 2;
    const totals = await guest.until(() => (received >= fresh ? latest : undefined), TOTALS_TIMEOUT_MS);
    if (!totals) throw guestFailure(guest, "guest_crashed", "The kernel sent no counts.");
    return totals;
  }

  const { warmUpSeconds, measureSeconds } = subject.workload.load;
  return sampler.boot(entrant, { trace: "counts", onReport }, async (guest) => {
    let before: Totals = {};
    let requests: number | undefined;
    await exercise(guest, subject, {
      warmUp: (client) => client.warmUp(warmUpSeconds),
      async watched(client) {
        before = await freshTotals(guest);
        requests = await loadFor(client, measureSeconds / 2);
        await freshTotals(guest);
      },
    });
    const change = (name: string): number => Number(latest[name] ?? 0) - Number(before[name] ?? 0);
    const counts = Object.fromEntries(COUNT_NAMES.map((name) => [name, change(name) / (requests ?? 1)]));
    return { requests, counts };
  });
}
