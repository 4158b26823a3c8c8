// Says why an ELF file cannot be an image's program. Every number in the file may be a lie.

import {
  decodeElfHeader,
  ELF_HEADER_BYTES,
  type ElfHeader,
  PT_DYNAMIC,
  PT_INTERP,
  PT_LOAD,
  type ReadAt,
  readSegments,
  SEGMENT_HEADER_BYTES,
  type Segment,
  viewOf,
} from "../../core/elf.ts";
import { REBUILD } from "./refusals.ts";

const [ET_REL, ET_EXEC, ET_DYN, ET_CORE] = [1, 2, 3, 4];
const [DT_NULL, DT_NEEDED, DT_SONAME, DT_FLAGS_1] = [0n, 1n, 14n, 0x6ffffffbn];
const DF_1_PIE = 0x8000000n;
const EM_X86_64 = 62;
const PF_EXECUTE = 1;
const SHT_NOBITS = 8;
const SECTION_HEADER_BYTES = 64;
const MAX_DYNAMIC_BYTES = 65536;
const USER_SPACE_END = 1n << 47n;

const MACHINES: Record<number, string> = {
  3: "32-bit x86",
  8: "MIPS",
  20: "PowerPC",
  21: "PowerPC",
  22: "IBM Z",
  40: "32-bit ARM",
  183: "64-bit ARM (arm64)",
  243: "RISC-V",
  258: "LoongArch",
};
const SYSTEMS: Record<number, string> = { 2: "NetBSD", 6: "Solaris", 9: "FreeBSD", 12: "OpenBSD" };

const TRUNCATED =
  "is truncated: it ends before its own headers say it should. Copy, download or build it again.";
const DAMAGED = "is a damaged ELF file, or holds no code to run. Build it again.";
const LIBRARY = "is a shared library, not a program. Use an executable that has a main function.";

/** These fields lie at the same place in every class of ELF file. */
function platformFault(start: Uint8Array): string | undefined {
  if (start.length < 20) return TRUNCATED;
  const machine = viewOf(start).getUint16(18, start[5] !== 2);
  if (machine !== EM_X86_64)
    return `is built for ${MACHINES[machine] ?? "another processor"}, not x86-64. ${REBUILD}`;
  if (start[4] === 1) return `is a 32-bit (x32) program. ${REBUILD}`;
  const system = SYSTEMS[start[7] ?? 0];
  if (system) return `is built for ${system}, not Linux. ${REBUILD}`;
  return start.length < ELF_HEADER_BYTES ? TRUNCATED : undefined;
}

/** Sections are not loaded, but they reach to the end of the file, so they show a cut that segments miss. */
async function sectionsFit(read: ReadAt, start: Uint8Array, fileBytes: number): Promise<boolean> {
  const tableOffset = Number(viewOf(start).getBigUint64(40, true));
  const tableBytes = tableOffset === 0 ? 0 : viewOf(start).getUint16(60, true) * SECTION_HEADER_BYTES;
  const table = viewOf(await read(tableOffset, tableBytes));
  if (table.byteLength < tableBytes) return false;
  for (let at = 0; at < tableBytes; at += SECTION_HEADER_BYTES) {
    const end = table.getBigUint64(at + 24, true) + table.getBigUint64(at + 32, true);
    if (table.getUint32(at + 4, true) !== SHT_NOBITS && end > fileBytes) return false;
  }
  return true;
}

async function readDynamicTags(read: ReadAt, segments: Segment[]): Promise<Map<bigint, bigint>> {
  const tags = new Map<bigint, bigint>();
  const segment = segments.find(({ type }) => type === PT_DYNAMIC);
  if (!segment) return tags;
  const table = viewOf(await read(segment.offset, Math.min(segment.fileBytes, MAX_DYNAMIC_BYTES)));
  for (let at = 0; at + 16 <= table.byteLength && table.getBigUint64(at, true) !== DT_NULL; at += 16) {
    tags.set(table.getBigUint64(at, true), table.getBigUint64(at + 8, true));
  }
  return tags;
}

function linkingFault(header: ElfHeader, segments: Segment[], tags: Map<bigint, bigint>): string | undefined {
  const hasInterpreter = segments.some(({ type }) => type === PT_INTERP);
  const markedAsProgram = header.type === ET_EXEC || ((tags.get(DT_FLAGS_1) ?? 0n) & DF_1_PIE) !== 0n;
  const looksLikeLibrary =
    tags.has(DT_SONAME) || header.entry === 0n || (tags.has(DT_NEEDED) && !hasInterpreter);
  return !markedAsProgram && looksLikeLibrary ? LIBRARY : undefined;
}

function loadingFault({ entry }: ElfHeader, segments: Segment[]): string | undefined {
  const loaded = segments.filter(({ type }) => type === PT_LOAD);
  if (loaded.some(({ virtualAddress }) => virtualAddress >= USER_SPACE_END)) {
    return "is a kernel or a finished image, not a program. Boot an image with `unikiln run`, or use the program that it was built from.";
  }
  const holdsEntry = ({ flags, virtualAddress, fileBytes }: Segment): boolean =>
    (flags & PF_EXECUTE) !== 0 && entry >= virtualAddress && entry - virtualAddress < fileBytes;
  const fits = ({ virtualAddress, memoryBytes, fileBytes }: Segment): boolean =>
    fileBytes <= memoryBytes && virtualAddress + memoryBytes <= USER_SPACE_END;
  return loaded.some(holdsEntry) && loaded.every(fits) ? undefined : DAMAGED;
}

/** The words that follow the file's name in a refusal, or `undefined` for a program that can run. */
export async function findFault(read: ReadAt, fileBytes: number): Promise<string | undefined> {
  const start = await read(0, ELF_HEADER_BYTES);
  const foreign = platformFault(start);
  if (foreign) return foreign;
  const header = decodeElfHeader(start);
  if (header?.type === ET_REL)
    return "is an object file, not a program. Link it first (cc FILE.o -o PROGRAM).";
  if (header?.type === ET_CORE) return "is a core dump. Use the program that made it.";
  if (
    !header ||
    ![ET_EXEC, ET_DYN].includes(header.type) ||
    header.segmentHeaderBytes !== SEGMENT_HEADER_BYTES
  ) {
    return DAMAGED;
  }
  const segments = await readSegments(read, header);
  if (
    !segments ||
    segments.some((segment) => segment.fileBytes > 0 && segment.offset + segment.fileBytes > fileBytes)
  )
    return TRUNCATED;
  if (!(await sectionsFit(read, start, fileBytes))) return TRUNCATED;
  return (
    linkingFault(header, segments, await readDynamicTags(read, segments)) ?? loadingFault(header, segments)
  );
}
