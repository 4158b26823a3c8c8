import { UnikilnError } from "../../core/errors.ts";
import { pause } from "../http.ts";
import { note } from "../terminal.ts";

const WAITS_SECONDS = [1, 2, 4, 8, 15, 30];

/** Rides out a service that is restarting, or that asks for a pause. Only for calls that are safe to repeat. */
export async function patiently<Value>(call: () => Promise<Value>, signal: AbortSignal): Promise<Value> {
  for (const seconds of WAITS_SECONDS) {
    try {
      return await call();
    } catch (error) {
      if (!(error instanceof UnikilnError) || !["unavailable", "rate_limited"].includes(error.code))
        throw error;
      note(`${error.message} Trying again in ${seconds} s.`);
      await pause(seconds * 1000, signal);
      signal.throwIfAborted();
    }
  }
  return call();
}
