/** Finds out which files a program uses: while it starts and answers some requests, or on its way to its end. */
import type { SlimmingGuests } from "../core/build.ts";
import type { RunSettings } from "../core/config.ts";
import { type RigOptions, withGuest } from "./boot.ts";
import { discover } from "./discover.ts";
import type { Report } from "./guest/records.ts";
import { requestsOf } from "./http/mix.ts";
import { awaitAnswer, awaitEach } from "./http/probe.ts";
import { machineFor, withImage } from "./image.ts";
import { requestOf } from "./workload.ts";

const REQUESTS = 32;
const AT_ONCE = 4;
/** Lets the reports of the last request arrive. */
const SETTLE_MS = 500;
const MAX_PATH_BYTES = 12 * 2 ** 20;

export interface ObserveOptions extends RigOptions, SlimmingGuests {
  settings: RunSettings;
}

export interface Observation {
  /** As the program named them, sorted. */
  paths: string[];
  /** Where it served, and with what HTTP status. A program that ended has neither. */
  port?: number;
  status?: number;
}

export async function observe({
  headers = {},
  maxMemoryMib = Infinity,
  ...options
}: ObserveOptions): Promise<Observation> {
  const settings = { ...options.settings, headers: { ...options.settings.headers, ...headers } };
  const { timeoutSeconds = 120, companions } = settings;
  const machine = await withImage(options.image, async (image) =>
    machineFor(image, "tcg", settings.memoryMib),
  );
  const memoryMib = Math.min(machine.memoryMib, maxMemoryMib);
  // A token may be printed without the word before it, such as "Bearer".
  const secrets = Object.values(headers).flatMap((value) => [value, value.replace(/^\S+ +/, "")]);
  const paths = new Set<string>();
  let bytes = 0;
  function onReport(report: Report): void {
    if (report.event !== "path" || bytes > MAX_PATH_BYTES) return;
    bytes += report.path.length;
    paths.add(report.path);
  }
  return withGuest(
    { ...options, memoryMib, companions, secrets, trace: "paths", reportListeners: true, onReport },
    async (guest) => {
      const request = requestOf(undefined, settings);
      const found = await discover(guest, { request, port: settings.port, timeoutSeconds, mayEnd: true });
      if (!found) return { paths: [...paths].sort() };
      const endpoint = { ...request, ...found };
      const { status } = await awaitAnswer(guest, endpoint, timeoutSeconds);
      const ask = () => awaitEach(guest, endpoint, timeoutSeconds);
      for (let sent = 0; sent < REQUESTS; sent += AT_ONCE * requestsOf(request).length)
        await Promise.all(Array.from({ length: AT_ONCE }, ask));
      await guest.until(() => undefined, SETTLE_MS);
      return { paths: [...paths].sort(), port: found.port, status };
    },
  );
}
