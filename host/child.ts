/**
 * Child processes. Neither a child nor its descendants outlive this process, even when it is killed:
 * each child leads a process group that also holds a watchdog, which waits for the end of a pipe from
 * here and then kills the group. Being in its own session, a child does not see the terminal's Ctrl-C.
 */
import { type ChildProcess, spawn } from "node:child_process";
import type { Duplex, Readable, Writable } from "node:stream";
import { fileURLToPath } from "node:url";
import { UnikilnError } from "../core/errors.ts";
import { Tail } from "./tail.ts";

/** A program and its arguments. No shell reads them. */
export type Command = readonly string[];

/**
 * The command that runs a script of ours. Scripts are JavaScript, so that Node runs them as they are from a checkout.
 * The compiler checks them, and puts them beside the module that names them in dist/js.
 */
export function nodeScript(script: URL, ...args: string[]): Command {
  return [process.execPath, fileURLToPath(script), ...args];
}

type Stream = "pipe" | "ignore" | "inherit" | number;

export interface ChildOptions {
  cwd?: string;
  /** The whole environment. By default, this process's. */
  env?: NodeJS.ProcessEnv;
  uid?: number;
  gid?: number;
  /** By default, empty. */
  stdin?: Stream;
  /** By default, pipes, which the caller must read. */
  stdout?: Stream;
  stderr?: Stream;
  /** Further descriptors, numbered in the child from {@link FIRST_EXTRA_FD}. */
  extra?: ("pipe" | "ipc" | "ignore" | number)[];
  /** Kills the child when it has run this long. */
  timeoutMs?: number;
  /** Kills the child when it aborts. */
  signal?: AbortSignal;
}

export interface Exit {
  /** `null` if a signal ended it, and 127 if the program was not found. */
  exitCode: number | null;
  signal: NodeJS.Signals | null;
  timedOut: boolean;
}

const LIFELINE_FD = 3;
export const FIRST_EXTRA_FD = LIFELINE_FD + 1;

// The watchdog ignores what a child may send to its own group. PID 0 names that group.
const WATCHDOG = `(trap '' HUP INT TERM; read -r _ <&3; kill -KILL 0) >/dev/null 2>&1 & exec "$@" 3<&-`;

export class Child {
  readonly process: ChildProcess;
  /** Resolves when the child has ended. What it leaves in its group is killed then. Never rejects. */
  readonly exited: Promise<Exit>;

  constructor(command: Command, options: ChildOptions) {
    const { cwd, env, uid, gid, signal, timeoutMs } = options;
    const { stdin = "ignore", stdout = "pipe", stderr = "pipe", extra = [] } = options;
    this.process = spawn("/bin/sh", ["-c", WATCHDOG, "sh", ...command], {
      cwd,
      env,
      uid,
      gid,
      detached: true,
      stdio: [stdin, stdout, stderr, "pipe", ...extra],
    });
    // Writing to a child that has ended is no fault of ours: its exit tells the story.
    for (const stream of this.process.stdio) stream?.on("error", () => {});

    let timedOut = false;
    const kill = (): void => void this.process.kill("SIGKILL");
    const expire = (): void => {
      timedOut = true;
      kill();
    };
    const timer = timeoutMs === undefined ? undefined : setTimeout(expire, timeoutMs);
    signal?.addEventListener("abort", kill);
    if (signal?.aborted) kill();

    this.exited = new Promise((resolve) => {
      const finish = (exitCode: number | null, fatal: NodeJS.Signals | null): void => {
        clearTimeout(timer);
        signal?.removeEventListener("abort", kill);
        this.process.stdio[LIFELINE_FD]?.destroy();
        resolve({ exitCode, signal: fatal, timedOut });
      };
      this.process.once("exit", finish);
      this.process.on("error", () => this.process.pid === undefined && finish(127, null));
    });
  }

  get pid(): number {
    if (this.process.pid === undefined) throw new UnikilnError("internal", "A process could not be started.");
    return this.process.pid;
  }

  get stdin(): Writable {
    return this.pipe(0);
  }

  get stdout(): Readable {
    return this.pipe(1);
  }

  get stderr(): Readable {
    return this.pipe(2);
  }

  /** This end of the child's descriptor `fd`. */
  pipe(fd: number): Duplex {
    const stream = this.process.stdio[fd];
    if (!stream) throw new UnikilnError("internal", `Descriptor ${fd} of the child is not a pipe.`);
    return stream as Duplex;
  }

  /** Asks the child to end, and kills it if it has not after `graceMs`. */
  async stop(signal: NodeJS.Signals = "SIGTERM", graceMs = 5000): Promise<Exit> {
    this.process.kill(signal);
    const timer = setTimeout(() => this.process.kill("SIGKILL"), graceMs);
    return this.exited.finally(() => clearTimeout(timer));
  }

  kill(): Promise<Exit> {
    return this.stop("SIGKILL");
  }
}

export function startChild(command: Command, options: ChildOptions = {}): Child {
  return new Child(command, options);
}

export interface Finished extends Exit {
  stdout: string;
  stderr: string;
}

export interface RunOptions extends Omit<ChildOptions, "stdin" | "stdout" | "stderr"> {
  input?: string | Uint8Array;
  /** For watching it from outside. */
  onStart?(child: Child): void;
}

const MAX_OUTPUT_BYTES = 16 << 20;

/** Runs a command to its end, whatever its status, and keeps the last 16 MiB of each output. Throws on abort. */
export async function runChild(command: Command, options: RunOptions = {}): Promise<Finished> {
  options.signal?.throwIfAborted();
  const child = startChild(command, { ...options, stdin: options.input === undefined ? "ignore" : "pipe" });
  options.onStart?.(child);
  if (options.input !== undefined) child.stdin.end(options.input);
  const [exit, stdout, stderr] = await Promise.all([child.exited, drain(child.stdout), drain(child.stderr)]);
  options.signal?.throwIfAborted();
  return { ...exit, stdout, stderr };
}

/** Runs a command that should succeed, and returns its standard output. */
export async function runChecked(command: Command, options: RunOptions = {}): Promise<string> {
  const { exitCode, signal, timedOut, stdout, stderr } = await runChild(command, options);
  if (exitCode === 0) return stdout;
  const how = timedOut ? "ran out of time" : `failed with ${signal ?? `status ${exitCode}`}`;
  throw new UnikilnError("internal", `${command[0]} ${how}: ${(stderr || stdout).trim().slice(-2000)}`);
}

/** The end of what a stream holds, as text, once it closes. */
export function drain(stream: Readable, maxBytes = MAX_OUTPUT_BYTES): Promise<string> {
  const tail = new Tail(maxBytes);
  stream.on("data", (chunk: Buffer) => tail.push(chunk));
  return new Promise((resolve) => stream.once("close", () => resolve(tail.bytes().toString())));
}

/**
 * Waits for a child to say that it is ready, and discards what it said. If it ends first, or is silent for
 * `timeoutMs`, it is killed and the answer is `false`.
 */
export async function firstOutput(child: Child, timeoutMs: number): Promise<boolean> {
  const timer = setTimeout(() => child.kill(), timeoutMs);
  const spoke = new Promise<boolean>((resolve) => child.stdout.once("data", () => resolve(true)));
  return Promise.race([spoke, child.exited.then(() => false)]).finally(() => clearTimeout(timer));
}
