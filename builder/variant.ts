// Picks the smallest kernel that is sure to serve. The minimal one runs a single static program, with no sockets,
// no fork and no /proc, so a program gets it unasked only if each of its system calls can be read from its code.

import { readPart } from "../client/files/content.ts";
import type { Node } from "../client/files/tree.ts";
import type { BuildSettings } from "../core/config.ts";
import {
  decodeElfHeader,
  ELF_HEADER_BYTES,
  PT_INTERP,
  PT_LOAD,
  readSegments,
  type Segment,
} from "../core/elf.ts";
import type { KernelVariant } from "../core/image.ts";

const [PF_EXECUTE, PF_WRITE] = [1, 2];
const MAX_CODE_BYTES = 256 * 1024;
/** read, write, close, brk, writev, nanosleep, getpid, exit, arch_prctl, clock_gettime, exit_group, getrandom. */
const PLAIN_CALLS = [0, 1, 3, 12, 20, 35, 39, 60, 158, 228, 231, 318];

async function makesOnlyPlainCalls(program: Node, entry: bigint, segments: Segment[]): Promise<boolean> {
  const [code, ...more] = segments.filter(({ type, flags }) => type === PT_LOAD && flags & PF_EXECUTE);
  if (!code || more.length > 0 || code.flags & PF_WRITE || code.fileBytes > MAX_CODE_BYTES) return false;
  // The decoder is 2 MB, and few programs are small enough to need it.
  const { systemCallsOf } = await import("./system-calls.ts");
  const calls = systemCallsOf(
    readPart(program, code.offset, code.fileBytes),
    Number(entry - code.virtualAddress),
  );
  return calls !== undefined && [...calls].every((call) => PLAIN_CALLS.includes(call));
}

export async function chooseVariant({ cpus, network }: BuildSettings, program: Node): Promise<KernelVariant> {
  if (cpus > 1) return "full";
  const header = decodeElfHeader(readPart(program, 0, ELF_HEADER_BYTES));
  const segments =
    header && (await readSegments(async (offset, length) => readPart(program, offset, length), header));
  if (network || !header || !segments || segments.some(({ type }) => type === PT_INTERP)) return "network";
  if (network === false) return "minimal";
  return (await makesOnlyPlainCalls(program, header.entry, segments)) ? "minimal" : "network";
}
