/** A process in a guest, as streams and a status. It is the same in the guest's keeper and in `unikiln exec`. */
import { Writable } from "node:stream";
import { z } from "zod";
import { FRAME, type Frame, type Line, numberIn, numbers, type OpenLine, WINDOW_BYTES } from "./frames.ts";

export interface TerminalSize {
  rows: number;
  columns: number;
}

/** What is absent is as for the image's program, and `env` is added to that program's. */
export interface JobRequest {
  args: string[];
  env?: Record<string, string>;
  workdir?: string;
  /** `USER[:GROUP]`, by names or numbers. It overrides the three below. */
  user?: string;
  uid?: number;
  gid?: number;
  groups?: number[];
  terminal?: TerminalSize;
}

const JobEnding = z.object({
  /** As a shell gives it. */
  status: z.int().min(0).max(255),
  /** Why it did not start, or did not run to its end. */
  error: z.string().optional(),
});
export type JobEnding = z.infer<typeof JobEnding>;

export interface JobOutputs {
  /** A slow one holds only this job back. They are not ended. */
  stdout?: Writable;
  stderr?: Writable;
}

const PIECE_BYTES = 32 << 10;

function parseEnding(body: Buffer): JobEnding {
  try {
    return JobEnding.parse(JSON.parse(body.toString()));
  } catch {
    return { status: 125, error: "the guest's agent gave no status" };
  }
}

export class Job {
  readonly input = new Writable({
    write: (bytes: Buffer, _, done) => {
      this.#unsent = { bytes, done };
      this.#flush();
    },
    final: (done) => done(void this.#line.send(FRAME.inputEnd)),
  });
  /** Never rejects. */
  readonly ended: Promise<JobEnding>;
  readonly #line: Line;
  #room = WINDOW_BYTES;
  #unsent: { bytes: Buffer; done(): void } | undefined;

  /** With no request, the line leads to a process that runs already. */
  constructor(openLine: OpenLine, request?: JobRequest, outputs: JobOutputs = {}) {
    let end: (ending: JobEnding) => void;
    this.ended = new Promise((resolve) => {
      end = resolve;
    });
    this.#line = openLine((frame) =>
      frame.kind === FRAME.exit ? end(parseEnding(frame.body)) : this.#accept(frame, outputs),
    );
    if (request) this.#line.send(FRAME.open, Buffer.from(JSON.stringify(request)));
  }

  signal(signal: number): void {
    this.#line.send(FRAME.signal, numbers(signal));
  }

  resize({ rows, columns }: TerminalSize): void {
    this.#line.send(FRAME.resize, numbers(rows, columns));
  }

  /** Kills a command with its process group, and ends the job without waiting for the guest. */
  close(): void {
    this.#line.send(FRAME.close);
  }

  #accept({ kind, body }: Frame, { stdout, stderr }: JobOutputs): void {
    if (kind === FRAME.credit) {
      this.#room += numberIn(body);
      return void this.#flush();
    }
    const credit = (): void => this.#line.send(FRAME.credit, numbers(body.length));
    const output = kind === FRAME.stdout ? stdout : stderr;
    if (output) output.write(body, credit);
    else credit();
  }

  #flush(): void {
    const unsent = this.#unsent;
    if (!unsent) return;
    while (unsent.bytes.length > 0 && this.#room > 0) {
      const piece = unsent.bytes.subarray(0, Math.min(this.#room, PIECE_BYTES));
      this.#line.send(FRAME.input, piece);
      this.#room -= piece.length;
      unsent.bytes = unsent.bytes.subarray(piece.length);
    }
    if (unsent.bytes.length > 0) return;
    this.#unsent = undefined;
    unsent.done();
  }
}
