/** Follows a build or a run to its end. Each log line is yielded once, however often the connection breaks. */
import { EventSourceParserStream } from "eventsource-parser/stream";
import type { JobEvent } from "../core/api.ts";
import { type CallOptions, type Http, isUnavailable, pause } from "./http.ts";

const RECONNECT_MS = 1000;

export interface WatchOptions extends CallOptions {
  /** Skips the log lines up to this id. */
  after?: number;
  /** Called each time that the service cannot be reached, before another try. */
  onDisconnect?: () => void;
}

export async function* watch<Job>(
  http: Http,
  path: string,
  { after, signal, onDisconnect }: WatchOptions,
): AsyncGenerator<JobEvent<Job>, void> {
  for (;;) {
    const response = await http.send("GET", path, { query: { after }, signal }).catch((error: unknown) => {
      if (!isUnavailable(error)) throw error;
    });
    const reader = response?.body
      ?.pipeThrough(new TextDecoderStream())
      .pipeThrough(new EventSourceParserStream())
      .getReader();
    try {
      while (reader) {
        const message = (await reader.read().catch(() => undefined))?.value;
        if (!message) break;
        if (message.event === "end") return;
        if (message.id) after = Number(message.id);
        if (message.event === "log" || message.event === "state") {
          yield { event: message.event, data: JSON.parse(message.data) };
        }
      }
    } finally {
      await reader?.cancel().catch(() => undefined);
    }
    signal?.throwIfAborted();
    onDisconnect?.();
    await pause(RECONNECT_MS, signal);
  }
}
