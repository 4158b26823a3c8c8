/** Nine gets to each set, from memcaslap, which checks every value that it gets. */
import { Bursts } from "../generators/bursts.ts";
import { memcaslap } from "../generators/memcaslap.ts";
import { awaitAnswer } from "../http/probe.ts";
import { STANDARD_CONNECTIONS } from "./http.ts";
import { loadSuite, RATE } from "./load-suite.ts";
import { type MetricSpec, type Suite, servedBy } from "./suite.ts";

const COMMANDS: MetricSpec = { name: "commands_per_second", label: "commands per second", ...RATE };

export const memcached: Suite = loadSuite({
  protocol: "memcached",
  isDefault: true,
  operation: "command",
  metrics: [COMMANDS],
  async connect(guest, workload) {
    const { endpoint, timeoutSeconds } = servedBy(workload);
    const { connections = STANDARD_CONNECTIONS } = workload.settings;
    const first = await awaitAnswer(guest, endpoint, timeoutSeconds);
    const load = new Bursts(guest, workload, memcaslap(`${guest.address}:${endpoint.port}`, connections));
    return {
      ...load.asClient(COMMANDS.name),
      firstAnswerAtMs: first.atMs,
      // Each reply had only one right form, so there are no answers to compare between targets.
      async finish() {
        await awaitAnswer(guest, endpoint, timeoutSeconds);
        return { output: load.output };
      },
    };
  },
});
