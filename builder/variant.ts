// Picks the smallest kernel that is sure to serve. The minimal one runs a single static program, with no sockets,
// no fork and no /proc, so a program gets it unasked only if each of its system calls can be read from its code.

import { readPart } from "../client/files/content.ts";
import type { Node } from "../client/files/tree.ts";
import type { BuildSettings } from "../core/config.ts";
import { decodeElfHeader, ELF_HEADER_BYTES, PT_INTERP, PT_LOAD, readSegments } from "../core/elf.ts";
import type { KernelVariant } from "../core/image.ts";

const [PF_EXECUTE, PF_WRITE] = [1, 2];
const MAX_CODE_BYTES = 256 * 1024;
const MAX_SETUP_BYTES = 64;
const SYSCALL = Buffer.from([0x0f, 0x05]);
const MOV_EAX = 0xb8;
/** read, write, close, brk, writev, nanosleep, getpid, exit, arch_prctl, clock_gettime, exit_group, getrandom. */
const PLAIN_CALLS = [0, 1, 3, 12, 20, 35, 39, 60, 158, 228, 231, 318];
/** Instructions that load an argument and leave RAX alone: mov of a constant, lea from RIP, mov, xor or set of a register. */
const LOADS_ARGUMENT =
  /^(?:(?:b[abef]|41b[89a])[0-9a-f]{8}|488d[13][5d][0-9a-f]{8}|(?:48)?(?:89|31)[c-f][267aef]|400f9[0-9a-f]c[67])*$/;

/** Every offset that bytes of the code would jump to, if they were a jump. */
function jumpTargets(code: Buffer): Set<number> {
  const targets = new Set<number>();
  for (let at = 0; at + 1 < code.length; at++) {
    const byte = code.readUInt8(at);
    if (byte === 0xeb || byte >> 4 === 7) targets.add(at + 2 + code.readInt8(at + 1));
    const isNear = byte === 0xe8 || byte === 0xe9 || (byte >> 4 === 8 && code[at - 1] === 0x0f);
    if (isNear && at + 5 <= code.length) targets.add(at + 5 + code.readInt32LE(at + 1));
  }
  return targets;
}

function makesOnlyPlainCalls(code: Buffer): boolean {
  const targets = jumpTargets(code);
  function isPlain(call: number): boolean {
    for (let at = call; at >= Math.max(5, call - MAX_SETUP_BYTES) && !targets.has(at); at--) {
      if (code[at - 5] === MOV_EAX && LOADS_ARGUMENT.test(code.toString("hex", at, call))) {
        return code[at - 6] !== 0x41 && PLAIN_CALLS.includes(code.readUInt32LE(at - 4));
      }
    }
    return false;
  }
  for (let at = code.indexOf(SYSCALL); at >= 0; at = code.indexOf(SYSCALL, at + 1))
    if (!isPlain(at)) return false;
  return true;
}

export async function chooseVariant({ cpus, network }: BuildSettings, program: Node): Promise<KernelVariant> {
  if (cpus > 1) return "full";
  const header = decodeElfHeader(readPart(program, 0, ELF_HEADER_BYTES));
  const segments =
    header && (await readSegments(async (offset, length) => readPart(program, offset, length), header));
  if (network || !segments || segments.some(({ type }) => type === PT_INTERP)) return "network";
  if (network === false) return "minimal";
  const [code, ...more] = segments.filter(({ type, flags }) => type === PT_LOAD && flags & PF_EXECUTE);
  if (!code || more.length > 0 || code.flags & PF_WRITE || code.fileBytes > MAX_CODE_BYTES) return "network";
  return makesOnlyPlainCalls(readPart(program, code.offset, code.fileBytes)) ? "minimal" : "network";
}
