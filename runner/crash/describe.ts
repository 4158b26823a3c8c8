/** A crash, in words. */
import { constants } from "node:os";
import { basename } from "node:path";
import type { Examined } from "./dumps.ts";
import type { Crash, Frame } from "./unwind.ts";

const MAX_NAME_LENGTH = 200;
/** Where a crash surfaces that has its cause in a caller. */
const RUNTIME_FILE = /^(libc|libm|libpthread|libstdc\+\+|libgcc_s|ld-musl-x86_64)[.-]/;
const RUNTIME_FUNCTION =
  /^_*(GI_+)?(pthread_kill|raise|gsignal|abort|assert_fail|libc_message|malloc_printerr|restore_sigs|str[a-z]+_(sse|avx|evex)|mem[a-z]+_(sse|avx|evex))/;
/** Those of Go's and Rust's own libraries. */
const LANGUAGE_FUNCTION = /^(runtime\.|<?(std|core|alloc)::|__rust|rust_|__restore_rt)/;

const hex = (value: bigint): string => `0x${value.toString(16)}`;

export function signalName(signal: number): string {
  return Object.entries(constants.signals).find(([, number]) => number === signal)?.[0] ?? `signal ${signal}`;
}

function describeFrame({ address, function: name, source, file, offset = 0n }: Frame): string {
  if (!file) return `code at ${hex(address)} that is in no file`;
  if (!name) return `${file}+${hex(offset)}`;
  return `${name.slice(0, MAX_NAME_LENGTH)} (${file}${source ? `, ${basename(source)}` : `+${hex(offset)}`})`;
}

function isOwn({ file, function: name = "" }: Frame): boolean {
  const isRuntime = RUNTIME_FUNCTION.test(name) || LANGUAGE_FUNCTION.test(name);
  return file !== undefined && !RUNTIME_FILE.test(basename(file)) && !isRuntime;
}

/** As in "killed by SIGSEGV at address 0x0, in strlen (…), called from main (…)". */
export function describeCrash({ signal, address, frames }: Crash): string {
  const [innermost] = frames;
  const own = frames.find(isOwn);
  return [
    `killed by ${signalName(signal)}${address === undefined ? "" : ` at address ${hex(address)}`}`,
    ...(innermost ? [`in ${describeFrame(innermost)}`] : []),
    ...(own && own !== innermost ? [`called from ${describeFrame(own)}`] : []),
  ].join(", ");
}

/** A line for each frame, but for those of a recursion. */
export function describeStack({ frames }: Crash): string {
  const texts = frames.map(describeFrame);
  const lines = texts.flatMap((text, depth) => {
    if (text !== texts[depth - 1]) return `  #${String(depth).padEnd(2)} ${text}`;
    return text === texts[depth - 2] ? [] : "      (and the same again)";
  });
  return ["Its stack, innermost first:", ...lines].join("\n");
}

/** The paragraphs that follow the sentence about a crash. */
export function describeDump(crash: Examined): string[] {
  return [describeStack(crash), ...(crash.kept ? [crash.kept] : [])];
}

export function describeChildCrash(crash: Examined): string[] {
  return [`The child process ${crash.processName} was ${describeCrash(crash)}.`, ...describeDump(crash)];
}
