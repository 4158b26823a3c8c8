/** A worker keeps telling the API what it can serve, so that the API also knows when it has gone. */
import { availableParallelism, cpus, totalmem } from "node:os";
import { PRESENCE_SECONDS, type WorkerProfile } from "../../core/jobs.ts";
import { pause } from "../http.ts";
import type { WorkerApi } from "./api.ts";

const PRESENCE_MS = PRESENCE_SECONDS * 1000;
const RETRY_MS = 1000;

/** What a runner adds to its hardware. */
export type Abilities = Pick<WorkerProfile, "hypervisors" | "accelerator">;

export function profileOf(abilities: Abilities = { hypervisors: [], accelerator: null }): WorkerProfile {
  const model = cpus()[0]?.model.trim().slice(0, 200) || process.arch;
  const memoryGib = Math.round(totalmem() / 2 ** 30);
  return { ...abilities, hardware: `${model}, ${availableParallelism()} CPUs, ${memoryGib} GiB` };
}

export async function stayPresent(
  api: WorkerApi,
  profile: WorkerProfile,
  onError: (error: unknown) => void,
  shutdown: AbortSignal,
): Promise<void> {
  while (!shutdown.aborted) {
    try {
      await api.announce(profile, AbortSignal.any([shutdown, AbortSignal.timeout(PRESENCE_MS)]));
      await pause(PRESENCE_MS, shutdown);
    } catch (error) {
      if (!shutdown.aborted) onError(error);
      await pause(RETRY_MS, shutdown);
    }
  }
}
