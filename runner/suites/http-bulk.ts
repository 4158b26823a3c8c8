/** Bytes a second, in large replies. Only the bodies of whole replies count. */
import type { Guest } from "../guest/guest.ts";
import { ratePerSecond, Server } from "../http/load.ts";
import { wrk, wrkVersion } from "../http/wrk.ts";
import { boot, bootValues } from "./boot.ts";
import { MEMORY_IN_USE } from "./http.ts";
import { type Suite, servedBy, type Workload } from "./suite.ts";

/** Few, since what is on its way when the time ends is not counted. */
const STANDARD_CONNECTIONS = 6;
const LARGE_BYTES = 64 << 10;

function reach(guest: Guest, workload: Workload): Promise<Server> {
  // To compare each body whole is a stricter check than a search, and costs the generator less.
  return Server.reach(guest, { ...servedBy(workload), comparesWhole: true });
}

export const httpBulk: Suite = {
  server: "required",
  manner: { connections: STANDARD_CONNECTIONS },
  standardPath: "/bulk",
  metrics: [
    { name: "bytes_per_second", label: "bandwidth", unit: "B/s", better: "higher" },
    MEMORY_IN_USE,
    ...boot.metrics,
  ],
  takes: ["connections", "durationSeconds", "warmUpSeconds"],
  async loader(guest, workload) {
    const { connections = STANDARD_CONNECTIONS } = workload.settings;
    return (await reach(guest, workload)).loader(wrk, connections);
  },
  async measure(guest, workload) {
    const { connections = STANDARD_CONNECTIONS } = workload.settings;
    const server = await reach(guest, workload);
    await server.warmUp(wrk, connections, workload.load.warmUpSeconds);
    const load = await server.load(wrk, connections, workload.load.measureSeconds);
    const values = {
      bytes_per_second: ratePerSecond(load) * server.first.bytes,
      ...guest.memoryValues(),
      ...(await bootValues(guest, server.first)),
    };
    const { warnings, ...evidence } = await server.finish();
    if (server.first.bytes < LARGE_BYTES)
      warnings.push(
        "The reply is under 64 KiB, so this shows the cost of requests. Set the path to a large file.",
      );
    return { values, hindrances: { bytes_per_second: load.hindrance }, warnings, ...evidence };
  },
  versions: async () => ({ wrk: await wrkVersion() }),
};
