// Finds the system calls that a small program can make, by following its code from the entry point.
//
// It gives no answer rather than an incomplete one: the caller leaves out of the kernel whatever is not listed.

import iced, { type Instruction } from "iced-x86";

const { Decoder, DecoderOptions, FlowControl, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register } =
  iced;

const SYSCALL = Buffer.from([0x0f, 0x05]);
/** exit and exit_group. What follows them need not be code. */
const FINAL_CALLS = [60, 231];
const MAX_STEPS = 100_000;

/** An offset in the code, and the value of RAX on the way there, if that is a known constant. */
type Place = [offset: number, rax: number | undefined];

const usage = new InstructionInfoFactory();

function writesRax(instruction: Instruction): boolean {
  const info = usage.info(instruction);
  const registers = info.usedRegisters();
  const isWritten = registers.some(
    ({ register, access }) =>
      iced.RegisterExt.fullRegister(register) === Register.RAX &&
      ![OpAccess.Read, OpAccess.CondRead].includes(access),
  );
  for (const object of [info, ...registers]) object.free();
  return isWritten;
}

function raxAfter(instruction: Instruction, before: number | undefined): number | undefined {
  if (!writesRax(instruction)) return before;
  const { mnemonic, op0Register, op1Register, op1Kind } = instruction;
  if (op0Register !== Register.EAX && op0Register !== Register.RAX) return undefined;
  if (mnemonic === Mnemonic.Xor && op1Register === op0Register) return 0;
  const isConstant = [OpKind.Immediate32, OpKind.Immediate32to64, OpKind.Immediate64].includes(op1Kind);
  return mnemonic === Mnemonic.Mov && isConstant ? Number(instruction.immediate(1)) : undefined;
}

/** Where execution can go next. `undefined` if the code does not show it. */
function successors(instruction: Instruction, rax: number | undefined): Place[] | undefined {
  const [next, target] = [Number(instruction.nextIP), Number(instruction.nearBranchTarget)];
  if (instruction.isInvalid) return undefined;
  if (instruction.mnemonic === Mnemonic.Syscall)
    return rax === undefined ? undefined : FINAL_CALLS.includes(rax) ? [] : [[next, undefined]];
  const after = raxAfter(instruction, rax);
  switch (instruction.flowControl) {
    case FlowControl.Next:
      return [[next, after]];
    case FlowControl.UnconditionalBranch:
      return [[target, after]];
    case FlowControl.ConditionalBranch:
      return [
        [next, after],
        [target, after],
      ];
    case FlowControl.Call:
      if (!instruction.isCallNear) return undefined;
      return [
        [next, undefined],
        [target, after],
      ];
    case FlowControl.Return:
    case FlowControl.Exception:
      return [];
    default:
      return undefined;
  }
}

/** `code` is all of the program's code, and cannot change. `entry` is an offset in it. */
export function systemCallsOf(code: Buffer, entry: number): Set<number> | undefined {
  const decoder = new Decoder(64, code, DecoderOptions.None);
  const instruction = new iced.Instruction();
  const [calls, callEnds, seen] = [new Set<number>(), new Set<number>(), new Set<string>()];
  const pending: Place[] = [[entry, undefined]];
  try {
    for (let place = pending.pop(); place; place = pending.pop()) {
      const [offset, rax] = place;
      if (seen.has(String(place))) continue;
      if (offset < 0 || offset >= code.length || seen.add(String(place)).size > MAX_STEPS) return undefined;
      decoder.position = offset;
      decoder.ip = BigInt(offset);
      decoder.decodeOut(instruction);
      const next = successors(instruction, rax);
      if (!next) return undefined;
      pending.push(...next);
      if (instruction.mnemonic !== Mnemonic.Syscall || rax === undefined) continue;
      calls.add(rax);
      callEnds.add(decoder.position);
    }
  } finally {
    decoder.free();
    instruction.free();
  }
  // A `ret` may go where no `call` was, so bytes that would be a system call count even if no path was seen to them.
  for (let at = code.indexOf(SYSCALL); at >= 0; at = code.indexOf(SYSCALL, at + 1))
    if (!callEnds.has(at + SYSCALL.length)) return undefined;
  return calls;
}
