/** How soon the program starts, and first answers. The other suites report these too, from their own boots. */
import { answerOf } from "../answers.ts";
import type { Guest } from "../guest/guest.ts";
import { awaitAnswer } from "../http/probe.ts";
import { countOfBoot } from "./counting.ts";
import type { Suite } from "./suite.ts";

/** A record is timed when the host wakes to read it, which takes about this long. */
export const CONSOLE_RESOLUTION_MS = 0.1;

const TIME = { unit: "ms", better: "lower", isOfBoot: true } as const;

export async function bootValues(guest: Guest, firstAnswerAtMs?: number): Promise<Record<string, number>> {
  const { atMs, guestBootMs } = await guest.started();
  const hasAnswer = firstAnswerAtMs !== undefined && guest.offers("answer time");
  return {
    ...(guest.offers("boot time") && { launch_to_start: atMs - guest.launchedAtMs, guest_boot: guestBootMs }),
    ...(hasAnswer && { launch_to_answer: firstAnswerAtMs - guest.launchedAtMs }),
  };
}

export const boot: Suite = {
  server: "optional",
  acceptsAnyProtocol: true,
  counting: countOfBoot,
  metrics: [
    {
      name: "launch_to_start",
      label: "time from launch to program start",
      ...TIME,
      resolution: CONSOLE_RESOLUTION_MS,
    },
    {
      name: "launch_to_answer",
      label: "time from launch to first answer",
      ...TIME,
      resolution: CONSOLE_RESOLUTION_MS,
    },
    { name: "guest_boot", label: "boot time inside the guest", ...TIME },
  ],
  async measure(guest, { endpoint, timeoutSeconds }) {
    const reply = endpoint && (await awaitAnswer(guest, endpoint, timeoutSeconds));
    return {
      values: await bootValues(guest, reply?.atMs),
      answers: reply && [answerOf(reply, guest.console)],
    };
  },
};
