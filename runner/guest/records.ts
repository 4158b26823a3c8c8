/** The console records of docs/image-format.md. A guest is untrusted, so any bytes at all must be harmless. */
import { z } from "zod";
import { COUNT_NAMES } from "../../core/profile.ts";

export const KIND = {
  stdout: 1,
  stderr: 2,
  started: 3,
  exit: 4,
  report: 5,
  log: 6,
  trace: 7,
  channel: 8,
  core: 9,
} as const;

export interface ConsoleRecord {
  kind: number;
  body: Buffer;
}

const HEADER_BYTES = 4;
const MAX_REPORT_BYTES = 8192;

export const Report = z.discriminatedUnion("event", [
  z.object({ event: z.literal("listen"), address: z.string(), port: z.int().min(1).max(65535) }),
  z.object({ event: z.literal("unimplemented"), call: z.string() }),
  z.object({ event: z.literal("missing"), path: z.string() }),
  z.object({ event: z.literal("path"), path: z.string() }),
  z.object({ event: z.literal("fault"), signal: z.int(), address: z.string(), ip: z.string() }),
  z.object({ event: z.literal("out_of_memory") }),
  z.object({ event: z.literal("left_running") }),
  z.object({
    event: z.literal("counts"),
    ...Object.fromEntries(COUNT_NAMES.map((name) => [name, z.number()])),
  }),
  z.object({
    event: z.literal("sample"),
    count: z.int().min(1),
    kernel: z.string(),
    function: z.string().nullish(),
    stack: z.array(z.tuple([z.int(), z.int()])).max(64),
  }),
  z.object({
    event: z.literal("object"),
    number: z.int(),
    path: z.string(),
    offset: z.int().min(0),
    bytes: z.int().min(0),
  }),
  z.object({ event: z.literal("start_failed"), reason: z.string() }),
]);
export type Report = z.infer<typeof Report>;

/** `undefined` for a report that is malformed, or of a kind that this version does not know. */
export function parseReport(body: Buffer): Report | undefined {
  if (body.length > MAX_REPORT_BYTES) return undefined;
  try {
    return Report.parse(JSON.parse(body.toString()));
  } catch {
    return undefined;
  }
}

/** Cuts a stream into records. It holds at most one, which the format limits to 16 MiB. */
export class RecordDecoder {
  #held = Buffer.alloc(0);
  #heldBytes = 0;

  /** The start of a record whose end has not come. */
  get unfinished(): Buffer {
    return this.#held.subarray(0, this.#heldBytes);
  }

  push(chunk: Buffer): ConsoleRecord[] {
    const total = this.#heldBytes + chunk.length;
    if (total > this.#held.length) this.#held = Buffer.concat([this.#held], 2 * total);
    chunk.copy(this.#held, this.#heldBytes);

    const records: ConsoleRecord[] = [];
    let start = 0;
    while (start + HEADER_BYTES <= total) {
      const end = start + HEADER_BYTES + this.#held.readUIntLE(start + 1, 3);
      if (end > total) break;
      const body = Buffer.from(this.#held.subarray(start + HEADER_BYTES, end));
      records.push({ kind: this.#held.readUInt8(start), body });
      start = end;
    }
    if (start > 0) this.#held.copyWithin(0, start, total);
    this.#heldBytes = total - start;
    return records;
  }
}
