/** Bytes a second, in large replies. Only the bodies of whole replies count. */
import { fastestFor, httpClient } from "../http/client.ts";
import { ratePerSecond, Server } from "../http/load.ts";
import { suiteWithMixFigures, valuesOfEach } from "../http/mix-figures.ts";
import { wrkVersion } from "../http/wrk.ts";
import { type Suite, servedBy } from "./suite.ts";

/** Few, since what is on its way when the time ends is not counted. */
const STANDARD_CONNECTIONS = 6;
const LARGE_BYTES = 64 << 10;
const SMALL_REPLY =
  "The reply is under 64 KiB, so this shows the cost of requests. Set the path to a large file.";

export const httpBulk: Suite = suiteWithMixFigures({
  operation: "request",
  standardPath: "/bulk",
  metrics: [{ name: "bytes_per_second", label: "bandwidth", unit: "B/s", better: "higher" }],
  async connect(guest, workload) {
    const { connections = STANDARD_CONNECTIONS } = workload.settings;
    // To compare each body whole is a stricter check than a search, and costs the generator less.
    const server = await Server.reach(guest, { ...servedBy(workload), comparesWhole: true });
    const generator = fastestFor(servedBy(workload).endpoint);
    return {
      ...httpClient(server, { connections, keepAlive: true, generator }),
      async measure(seconds) {
        const load = await server.load(generator, connections, seconds);
        // wrk's own count of bytes includes headers and replies that were cut off.
        const bytesEach = load.byRequest ? load.bytes / load.replies : server.first.bytes;
        return {
          values: { bytes_per_second: ratePerSecond(load) * bytesEach, ...valuesOfEach(load) },
          hindrances: { bytes_per_second: load.hindrance },
          warnings: bytesEach < LARGE_BYTES ? [SMALL_REPLY] : [],
        };
      },
    };
  },
  versions: async () => ({ wrk: await wrkVersion() }),
});
