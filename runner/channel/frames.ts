/**
 * What the host and the agent of runner/agent say to each other. A frame is laid out as a console record, whose body
 * begins with a job's number.
 */
import { RecordDecoder } from "../guest/records.ts";

export const FRAME = {
  /** To the guest. `open` holds a `JobRequest`, and `close` kills the job if it still runs. */
  open: 1,
  input: 2,
  inputEnd: 3,
  signal: 4,
  resize: 5,
  close: 6,
  /** Both ways: so many bytes have been passed on, and as many more may be sent. */
  credit: 7,
  /** From the guest. `exit` holds a `JobEnding`, and is a job's last. */
  stdout: 8,
  stderr: 9,
  exit: 10,
  /** Only on a named guest's socket: stop it, with so many seconds of grace. */
  stop: 32,
} as const;

/** How much of a job's input, or of its output, may be on its way. So a job that is stuck holds up no other. */
export const WINDOW_BYTES = 256 << 10;

const NUMBER_BYTES = 4;
const HEAD_BYTES = 4 + NUMBER_BYTES;

export interface Frame {
  kind: number;
  body: Buffer;
}

/** One job's frames, in both directions. */
export interface Line {
  send(kind: number, body?: Buffer): void;
}

/** Opens a line whose incoming frames go to `receive`. The last of those is always an `exit`. */
export type OpenLine = (receive: (frame: Frame) => void) => Line;

export function encodeFrame(kind: number, job: number, body: Buffer = Buffer.alloc(0)): Buffer {
  const head = Buffer.alloc(HEAD_BYTES);
  head.writeUInt8(kind);
  head.writeUIntLE(NUMBER_BYTES + body.length, 1, 3);
  head.writeUInt32LE(job, 4);
  return Buffer.concat([head, body]);
}

/** Gives a function that takes a stream's chunks. */
export function frameReader(receive: (frame: Frame, job: number) => void): (chunk: Buffer) => void {
  const decoder = new RecordDecoder();
  return (chunk) => {
    for (const { kind, body } of decoder.push(chunk))
      if (body.length >= NUMBER_BYTES) receive({ kind, body: body.subarray(NUMBER_BYTES) }, numberIn(body));
  };
}

export function numbers(...values: number[]): Buffer {
  return Buffer.from(Uint32Array.from(values).buffer);
}

export function numberIn(body: Buffer): number {
  return body.length < NUMBER_BYTES ? 0 : body.readUInt32LE();
}

/** The `exit` of a job that the host has given up. Its status is that of `docker exec` when Docker itself fails. */
export function failedExit(error: string): Frame {
  return { kind: FRAME.exit, body: Buffer.from(JSON.stringify({ status: 125, error })) };
}
