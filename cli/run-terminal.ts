/** This command's own standard input and terminal, as `run` and `exec` lend them to a process in a guest. */
import { spawnSync } from "node:child_process";
import { fstatSync, readFileSync, statSync } from "node:fs";
import { PassThrough, type Readable } from "node:stream";
import type { TerminalSize } from "../runner/channel/job.ts";

export const DEFAULT_SIZE: TerminalSize = { rows: 24, columns: 80 };
/** Docker's own. */
export const TERMINAL_ENV = { TERM: "xterm" };

export interface Lent {
  /** Absent if there is nothing to read. */
  stdin?: Readable;
  /** Its present size, if a terminal was asked for. */
  terminal?: TerminalSize;
  /** Starts reading, once the process runs. `resize` is told of each new size. */
  begin(resize: (size: TerminalSize) => void): void;
  /** Gives the terminal back as it was. */
  end(): void;
}

function currentSize(): TerminalSize {
  const screen = [process.stdout, process.stderr].find(({ isTTY, rows }) => isTTY && rows > 0);
  return screen ? { rows: screen.rows, columns: screen.columns } : { ...DEFAULT_SIZE };
}

function isNull(): boolean {
  const input = fstatSync(0);
  return input.isCharacterDevice() && input.rdev === statSync("/dev/null").rdev;
}

/** A job that reads its terminal from the background is stopped, so `unikiln run IMAGE &` must leave it alone. */
function mayRead(): boolean {
  if (!process.stdin.isTTY) return true;
  const fields = readFileSync("/proc/self/stat", "utf8")
    .replace(/^.*\) /s, "")
    .split(" ");
  const [group, foreground] = [fields[2], fields[5]];
  return foreground === group || foreground === "-1";
}

/** Node's raw mode still adds a CR to each LF, which spoils a program that draws on the whole screen. */
function setRaw(isRaw: boolean): void {
  process.stdin.setRawMode(isRaw);
  if (isRaw) spawnSync("stty", ["-opost"], { stdio: ["inherit", "ignore", "ignore"] });
}

export function lendStreams(wantsTerminal: boolean): Lent {
  const terminal = wantsTerminal ? currentSize() : undefined;
  // A terminal has an end of file only if one is typed.
  const stdin = isNull() && !terminal ? undefined : new PassThrough();
  let [resize, isReading, hasBegun] = [(_: TerminalSize): void => {}, false, false];

  const setReading = (reads: boolean): void => {
    if (!stdin || reads === isReading) return;
    isReading = reads;
    if (terminal && process.stdin.isTTY && mayRead()) setRaw(reads);
    if (reads) process.stdin.pipe(stdin);
    else process.stdin.unpipe(stdin).pause();
  };
  const onContinue = (): void => setReading(mayRead());
  const onResize = (): void => resize(Object.assign(terminal ?? {}, currentSize()));
  return {
    stdin,
    terminal,
    begin(onSize) {
      resize = onSize;
      if (hasBegun || !stdin) return;
      hasBegun = true;
      process.stdin.on("error", () => stdin.end());
      process.on("SIGCONT", onContinue);
      if (terminal) for (const screen of [process.stdout, process.stderr]) screen.on("resize", onResize);
      onContinue();
    },
    end() {
      if (!hasBegun) return;
      process.off("SIGCONT", onContinue);
      setReading(false);
      process.stdin.destroy();
    },
  };
}
