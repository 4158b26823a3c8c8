/**
 * Where the unikernel's time goes, and what a request costs it. Each takes a boot that is not measured. They are
 * two, since sending samples would add to the counts.
 */
import { COUNT_NAMES, type Profile } from "../../core/profile.ts";
import { guestFailure, programEnded, reportsOf } from "../guest/failures.ts";
import type { Guest } from "../guest/guest.ts";
import type { Report } from "../guest/records.ts";
import { Server } from "../http/load.ts";
import { awaitAnswer } from "../http/probe.ts";
import { strict } from "../http/strict.ts";
import type { Entrant } from "../lineup.ts";
import { applyRedisLoad } from "../redis/redis-benchmark.ts";
import type { Sampler } from "../sampler.ts";
import { STANDARD_CONNECTIONS } from "../suites/http.ts";
import { type Suite, servedBy, type Workload } from "../suites/suite.ts";
import { foldStacks } from "./stacks.ts";

type Totals = Record<string, unknown>;

const REDIS_REQUESTS = 96_000;
const MAX_REPORTS = 200_000;
const COUNTS_TIMEOUT_MS = 30_000;

/** Warms the program up, and calls `mark` before and after its load. Gives the requests between, if it is a server. */
async function exercise(
  guest: Guest,
  suite: Suite,
  workload: Workload,
  mark: () => Promise<void>,
): Promise<number | undefined> {
  const { endpoint, settings, load, timeoutSeconds } = workload;
  if (!endpoint) {
    const ending = await guest.ended(2 * timeoutSeconds);
    if (ending.exitCode !== 0 || ending.signal !== 0) throw programEnded(guest, ending);
    return undefined;
  }
  const connections = settings.connections ?? suite.standardLoad?.connections ?? STANDARD_CONNECTIONS;
  if (endpoint.protocol === "redis") {
    const plan = {
      ...servedBy(workload),
      port: endpoint.port,
      connections,
      timeoutSeconds: 4 * timeoutSeconds,
    };
    await awaitAnswer(guest, endpoint, timeoutSeconds);
    await applyRedisLoad(guest, { ...plan, requests: REDIS_REQUESTS / 10 });
    await mark();
    await applyRedisLoad(guest, { ...plan, requests: REDIS_REQUESTS });
    await mark();
    return 2 * REDIS_REQUESTS;
  }
  const keepAlive = settings.keepAlive ?? suite.standardLoad?.keepAlive ?? true;
  const generator = strict({ keepAlive, rate: settings.rate });
  const server = await Server.reach(guest, servedBy(workload));
  await server.warmUp(generator, connections, load.warmUpSeconds);
  await mark();
  const { replies } = await server.load(generator, connections, load.measureSeconds);
  await mark();
  // The generator opens each kept connection with a request that it does not count.
  return replies + (keepAlive ? connections : 0);
}

export async function takeProfile(
  sampler: Sampler,
  entrant: Entrant,
  suite: Suite,
  workload: Workload,
): Promise<Profile> {
  const reports: Report[] = [];
  const onReport = (report: Report): void => void (reports.length < MAX_REPORTS && reports.push(report));

  const counted = await sampler.boot(entrant, { trace: "counts", onReport }, async (guest) => {
    const marks: Totals[] = [];
    const requests = await exercise(guest, suite, workload, async () => {
      // The next may have been on its way already.
      const index = reportsOf(reports, "counts").length + 1;
      const totals = await guest.until(() => reportsOf(reports, "counts")[index], COUNTS_TIMEOUT_MS);
      if (!totals) throw guestFailure(guest, "guest_crashed", "The kernel sent no counts.");
      marks.push(totals);
    });
    const [before, after]: (Totals | undefined)[] = requests
      ? marks
      : [{}, reportsOf(reports, "counts").at(-1)];
    const change = (name: string): number => Number(after?.[name] ?? 0) - Number(before?.[name] ?? 0);
    return {
      requests,
      counts: Object.fromEntries(COUNT_NAMES.map((name) => [name, change(name) / (requests ?? 1)])),
    };
  });

  reports.length = 0;
  const stacks = await sampler.boot(entrant, { trace: "profile", onReport }, async (guest) => {
    const marks: number[] = [];
    await exercise(guest, suite, workload, async () => void marks.push(reports.length));
    const kept = [...reportsOf(reports, "object"), ...reportsOf(reports.slice(...marks), "sample")];
    return foldStacks(entrant.rig.image, kept, (text) => guest.console.redact(text));
  });
  return { ...counted, stacks };
}
