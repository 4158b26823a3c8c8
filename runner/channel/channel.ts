/**
 * The host's end of the channel to a guest's agent. It lies on the hypervisor's console socket, which only this
 * process holds. A guest is untrusted, so one that sends more than it has credit for loses the job.
 */
import type { Writable } from "node:stream";
import {
  encodeFrame,
  FRAME,
  type Frame,
  failedExit,
  frameReader,
  type Line,
  numberIn,
  type OpenLine,
  WINDOW_BYTES,
} from "./frames.ts";

const PROGRAM_JOB = 0;

interface Open {
  receive(frame: Frame): void;
  /** The bytes that have not been credited yet. */
  input: number;
  output: number;
}

export class Channel {
  readonly #jobs = new Map<number, Open>();
  #lastJob = PROGRAM_JOB;
  #toGuest: Writable | undefined;
  /** Takes the bodies of the console's `channel` records. */
  receive: (bytes: Buffer) => void = () => {};

  /** Whether a command runs beside the program. */
  get hasCommands(): boolean {
    return [...this.#jobs.keys()].some((job) => job !== PROGRAM_JOB);
  }

  attach(toGuest: Writable): void {
    this.#toGuest = toGuest;
    this.receive = frameReader((frame, job) => this.#accept(frame, job));
  }

  detach(): void {
    this.#toGuest = undefined;
    for (const job of [...this.#jobs.keys()]) this.#end(job, failedExit("the guest has stopped"));
  }

  /** For the image's own program, which takes input, signals and a terminal's size. */
  readonly openProgram: OpenLine = (receive) => this.#open(PROGRAM_JOB, receive);

  /** For a command. Its first frame is an `open`. */
  readonly open: OpenLine = (receive) => this.#open(++this.#lastJob, receive);

  #open(job: number, receive: Open["receive"]): Line {
    const open = { receive, input: 0, output: 0 };
    this.#jobs.set(job, open);
    if (!this.#toGuest) queueMicrotask(() => this.#end(job, failedExit("the guest has stopped")));
    return {
      send: (kind, body = Buffer.alloc(0)) => {
        if (this.#jobs.get(job) !== open) return;
        if (kind === FRAME.close) return void this.#end(job, failedExit("it was given up"));
        if (kind === FRAME.input) open.input += body.length;
        if (kind === FRAME.credit) open.output -= numberIn(body);
        this.#toGuest?.write(encodeFrame(kind, job, body));
      },
    };
  }

  #accept(frame: Frame, job: number): void {
    const [open, { kind, body }] = [this.#jobs.get(job), frame];
    if (!open) return;
    if (kind === FRAME.exit) return void this.#end(job, frame);
    const [credit, output] = kind === FRAME.credit ? [numberIn(body), 0] : [0, body.length];
    open.input -= credit;
    open.output += output;
    if (credit + output > 0 && open.input >= 0 && open.output <= WINDOW_BYTES) open.receive(frame);
    else this.#end(job, failedExit("the guest's agent broke the channel's rules"));
  }

  #end(job: number, exit: Frame): void {
    const open = this.#jobs.get(job);
    this.#jobs.delete(job);
    this.#toGuest?.write(encodeFrame(FRAME.close, job));
    open?.receive(exit);
  }
}
