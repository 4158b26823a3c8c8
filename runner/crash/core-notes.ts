/** What a core dump's notes say of a crash (core(5), and Linux's `struct elf_prstatus`). A guest wrote them, so any may be malformed. */
import { decodeElfHeader, ELF_HEADER_BYTES, PT_NOTE, type ReadAt, readSegments } from "../../core/elf.ts";
import { roundUp } from "../../core/image.ts";

const NT = { status: 1, process: 3, auxiliary: 6, signal: 0x53494749, files: 0x46494c45 };
const MAX_NOTES_BYTES = 16 * 2 ** 20;
/** SIGILL, SIGBUS, SIGFPE and SIGSEGV have an address, if the processor raised them. */
const FAULTS = [4, 7, 8, 11];
const AT_ENTRY = 9n;
const SI_KERNEL = 0x80;

export interface Mapping {
  start: bigint;
  end: bigint;
  /** Where `start` lies in the file. */
  offset: bigint;
  path: string;
}

export interface CoreNotes {
  /** As `ps` gives it. */
  processName: string;
  /** The path of its executable. */
  program?: string;
  signal: number;
  /** What the faulting instruction tried to use. */
  address?: bigint;
  instruction: bigint;
  mappings: Mapping[];
}

/** The first note of each type, which for a thread's notes is that of the thread that crashed. */
function firstNotes(bytes: Buffer): Map<number, Buffer> {
  const notes = new Map<number, Buffer>();
  for (let at = 0; at + 12 <= bytes.length; ) {
    const start = at + 12 + roundUp(bytes.readUInt32LE(at), 4);
    const [length, type] = [bytes.readUInt32LE(at + 4), bytes.readUInt32LE(at + 8)];
    if (!notes.has(type)) notes.set(type, bytes.subarray(start, start + length));
    at = start + roundUp(length, 4);
  }
  return notes;
}

function mappingsIn(note: Buffer): Mapping[] {
  const [count, pageBytes] = [Number(note.readBigUInt64LE(0)), note.readBigUInt64LE(8)];
  const paths = note.toString("utf8", 16 + 24 * count).split("\0", count);
  return paths.map((path, index) => {
    const word = (number: number): bigint => note.readBigUInt64LE(16 + 24 * index + 8 * number);
    return { start: word(0), end: word(1), offset: word(2) * pageBytes, path };
  });
}

export function mappingAt(mappings: Mapping[], address: bigint): Mapping | undefined {
  return mappings.find(({ start, end }) => address >= start && address < end);
}

function entryPoint(auxiliary: Buffer): bigint {
  for (let at = 0; at + 16 <= auxiliary.length; at += 16)
    if (auxiliary.readBigUInt64LE(at) === AT_ENTRY) return auxiliary.readBigUInt64LE(at + 8);
  return 0n;
}

/** Throws if the file is no core dump. */
export async function readCoreNotes(read: ReadAt): Promise<CoreNotes> {
  const header = decodeElfHeader(await read(0, ELF_HEADER_BYTES));
  const segment = header && (await readSegments(read, header))?.find(({ type }) => type === PT_NOTE);
  const bytes = segment && (await read(segment.offset, Math.min(segment.fileBytes, MAX_NOTES_BYTES)));
  const notes = firstNotes(Buffer.from(bytes ?? []));
  const note = (type: number): Buffer => notes.get(type) ?? Buffer.alloc(0);
  const signal = note(NT.status).readUInt16LE(12);
  const code = note(NT.signal).readInt32LE(8);
  const mappings = mappingsIn(note(NT.files));
  return {
    program: mappingAt(mappings, entryPoint(note(NT.auxiliary)))?.path,
    processName: note(NT.process).toString("utf8", 40, 56).replace(/\0.*/s, ""),
    signal,
    ...(FAULTS.includes(signal) &&
      code > 0 &&
      code !== SI_KERNEL && { address: note(NT.signal).readBigUInt64LE(16) }),
    instruction: note(NT.status).readBigUInt64LE(112 + 16 * 8),
    mappings,
  };
}
