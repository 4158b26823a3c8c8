/** A connection for each request, from ten clients and from one. */
import type { Guest } from "../guest/guest.ts";
import { ab, abVersion } from "../http/ab.ts";
import { httpClient } from "../http/client.ts";
import { type Generator, ratePerSecond, Server } from "../http/load.ts";
import { suiteWithMixFigures, valuesOfEach } from "../http/mix-figures.ts";
import { methodOf } from "../http/request.ts";
import { strict } from "../http/strict.ts";
import { REQUEST_RATE } from "./http.ts";
import { RATE } from "./load-suite.ts";
import { type Suite, servedBy, type Workload } from "./suite.ts";

const STANDARD_CLIENTS = 10;

async function reach(guest: Guest, workload: Workload): Promise<{ server: Server; generator: Generator }> {
  const plan = servedBy(workload);
  const server = await Server.reach(guest, plan);
  const { headers = {}, status } = plan.endpoint;
  // ab would show a secret header on its command line.
  const isPlain =
    methodOf(plan.endpoint) === "GET" && Object.keys(headers).length === 0 && status === undefined;
  const suitsAb = isPlain && server.isConstant && server.first.status < 300;
  return { server, generator: suitsAb ? ab(server.first.bytes) : strict({ keepAlive: false }) };
}

export const httpChurn: Suite = suiteWithMixFigures({
  operation: "request",
  metrics: [
    REQUEST_RATE,
    { name: "requests_per_second_alone", label: "requests per second from one client", ...RATE },
  ],
  standardSeconds: 2,
  async connect(guest, workload) {
    const { connections = STANDARD_CLIENTS } = workload.settings;
    const { server, generator } = await reach(guest, workload);
    return {
      ...httpClient(server, { connections, keepAlive: false, generator }),
      async measure(seconds) {
        const together = await server.load(generator, connections, seconds);
        const alone = await server.load(generator, 1, Math.ceil(seconds / 2));
        return {
          values: {
            requests_per_second: ratePerSecond(together),
            requests_per_second_alone: ratePerSecond(alone),
            ...valuesOfEach(together),
          },
          hindrances: { requests_per_second: together.hindrance, requests_per_second_alone: alone.hindrance },
        };
      },
    };
  },
  versions: async () => ({ ab: await abVersion() }),
});
