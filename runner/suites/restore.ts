/** How soon a server answers when its guest is restored from a snapshot. Every target is saved and restored alike. */
import { answerOf } from "../answers.ts";
import { awaitAnswer, awaitEach } from "../http/probe.ts";
import { CONSOLE_RESOLUTION_MS } from "./boot.ts";
import { type Suite, servedBy } from "./suite.ts";

/** Enough for a runtime to have loaded what it loads on demand. */
const WARMING_REQUESTS = 10;

const TIME = { unit: "ms", better: "lower", resolution: CONSOLE_RESOLUTION_MS } as const;

export const restore: Suite = {
  server: "optional",
  metrics: [
    { name: "launch_to_answer", label: "time from launch to first answer, restored", ...TIME },
    { name: "launch_to_resume", label: "time from launch until the guest runs again", ...TIME },
  ],
  async beforeSnapshot(guest, workload) {
    const { endpoint, timeoutSeconds } = servedBy(workload);
    await awaitAnswer(guest, endpoint, timeoutSeconds);
    for (let sent = 0; sent < WARMING_REQUESTS; sent++) await awaitEach(guest, endpoint, timeoutSeconds);
  },
  async measure(guest, workload) {
    const { endpoint, timeoutSeconds } = servedBy(workload);
    const reply = await awaitAnswer(guest, { ...endpoint, readyPath: undefined }, timeoutSeconds);
    return {
      values: {
        launch_to_answer: reply.atMs - guest.launchedAtMs,
        launch_to_resume: (await guest.started()).atMs - guest.launchedAtMs,
      },
      answers: [answerOf(reply, guest.console)],
    };
  },
};
