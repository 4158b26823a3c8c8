/** A connection for each request, from ten clients and from one. */
import type { Guest } from "../guest/guest.ts";
import { ab, abVersion } from "../http/ab.ts";
import { type Generator, ratePerSecond, Server } from "../http/load.ts";
import { methodOf } from "../http/request.ts";
import { strict } from "../http/strict.ts";
import { boot, bootValues } from "./boot.ts";
import { MEMORY_IN_USE, RATE, REQUEST_RATE } from "./http.ts";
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

export const httpChurn: Suite = {
  server: "required",
  metrics: [
    REQUEST_RATE,
    { name: "requests_per_second_alone", label: "requests per second from one client", ...RATE },
    MEMORY_IN_USE,
    ...boot.metrics,
  ],
  takes: ["connections", "durationSeconds", "warmUpSeconds"],
  manner: { connections: STANDARD_CLIENTS, keepAlive: false },
  standardSeconds: 2,
  async loader(guest, workload) {
    const { connections = STANDARD_CLIENTS } = workload.settings;
    const { server, generator } = await reach(guest, workload);
    return server.loader(generator, connections);
  },
  async measure(guest, workload) {
    const { connections = STANDARD_CLIENTS } = workload.settings;
    const { warmUpSeconds, measureSeconds } = workload.load;
    const { server, generator } = await reach(guest, workload);
    await server.warmUp(generator, connections, warmUpSeconds);
    const together = await server.load(generator, connections, measureSeconds);
    const alone = await server.load(generator, 1, Math.ceil(measureSeconds / 2));
    const values = {
      requests_per_second: ratePerSecond(together),
      requests_per_second_alone: ratePerSecond(alone),
      ...guest.memoryValues(),
      ...(await bootValues(guest, server.first)),
    };
    const hindrances = {
      requests_per_second: together.hindrance,
      requests_per_second_alone: alone.hindrance,
    };
    return { values, hindrances, ...(await server.finish()) };
  },
  versions: async () => ({ ab: await abVersion() }),
};
