// The parts of a 64-bit little-endian ELF file that a loader reads (System V ABI, chapters 4 and 5).

export const ELF_HEADER_BYTES = 64;
export const SEGMENT_HEADER_BYTES = 56;
export const PT_LOAD = 1;
export const PT_DYNAMIC = 2;
export const PT_INTERP = 3;
export const PT_NOTE = 4;

/** Reads from a file. It returns fewer bytes than asked for only where the file ends. */
export type ReadAt = (offset: number, length: number) => Promise<Uint8Array>;

export interface ElfHeader {
  type: number;
  machine: number;
  entry: bigint;
  segmentTableOffset: number;
  segmentHeaderBytes: number;
  segmentCount: number;
}

export interface Segment {
  type: number;
  flags: number;
  offset: number;
  virtualAddress: bigint;
  physicalAddress: bigint;
  fileBytes: number;
  memoryBytes: bigint;
  alignment: bigint;
}

export function viewOf(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

/** `undefined` unless the bytes start with a whole 64-bit little-endian header. */
export function decodeElfHeader(bytes: Uint8Array): ElfHeader | undefined {
  const view = viewOf(bytes);
  if (bytes.length < ELF_HEADER_BYTES || view.getUint32(0) !== 0x7f454c46) return undefined;
  if (bytes[4] !== 2 || bytes[5] !== 1) return undefined;
  return {
    type: view.getUint16(16, true),
    machine: view.getUint16(18, true),
    entry: view.getBigUint64(24, true),
    segmentTableOffset: Number(view.getBigUint64(32, true)),
    segmentHeaderBytes: view.getUint16(54, true),
    segmentCount: view.getUint16(56, true),
  };
}

/** `undefined` if the file ends before the table does. */
export async function readSegments(read: ReadAt, header: ElfHeader): Promise<Segment[] | undefined> {
  const tableBytes = header.segmentCount * SEGMENT_HEADER_BYTES;
  const table = await read(header.segmentTableOffset, tableBytes);
  if (table.length < tableBytes) return undefined;
  return Array.from({ length: header.segmentCount }, (_, index) => {
    const view = viewOf(table.subarray(index * SEGMENT_HEADER_BYTES));
    return {
      type: view.getUint32(0, true),
      flags: view.getUint32(4, true),
      offset: Number(view.getBigUint64(8, true)),
      virtualAddress: view.getBigUint64(16, true),
      physicalAddress: view.getBigUint64(24, true),
      fileBytes: Number(view.getBigUint64(32, true)),
      memoryBytes: view.getBigUint64(40, true),
      alignment: view.getBigUint64(48, true),
    };
  });
}

export function encodeSegments(segments: Segment[]): Uint8Array {
  const table = new Uint8Array(segments.length * SEGMENT_HEADER_BYTES);
  segments.forEach((segment, index) => {
    const view = viewOf(table.subarray(index * SEGMENT_HEADER_BYTES));
    view.setUint32(0, segment.type, true);
    view.setUint32(4, segment.flags, true);
    view.setBigUint64(8, BigInt(segment.offset), true);
    view.setBigUint64(16, segment.virtualAddress, true);
    view.setBigUint64(24, segment.physicalAddress, true);
    view.setBigUint64(32, BigInt(segment.fileBytes), true);
    view.setBigUint64(40, segment.memoryBytes, true);
    view.setBigUint64(48, segment.alignment, true);
  });
  return table;
}

/** A segment, with its bytes in the file. */
export interface Part extends Omit<Segment, "offset" | "fileBytes"> {
  bytes: Uint8Array;
}

/** The loadable segments and notes of an ELF file. `undefined` if it is cut short. */
export async function readParts(read: ReadAt, segments: Segment[]): Promise<Part[] | undefined> {
  const parts: Part[] = [];
  for (const segment of segments.filter(({ type }) => type === PT_LOAD || type === PT_NOTE)) {
    const bytes = await read(segment.offset, segment.fileBytes);
    if (bytes.length < segment.fileBytes) return undefined;
    parts.push({ ...segment, bytes });
  }
  return parts;
}

/** An image, taken apart for a loader that knows only physical addresses. */
export interface SplitImage {
  header: Uint8Array;
  physicalEntry: bigint;
  /** The kernel's. */
  parts: Part[];
  /** The last loadable segment, whose bytes are not read. */
  payload: Segment;
}

/** `undefined` if the image is damaged. */
export async function splitImage(read: ReadAt): Promise<SplitImage | undefined> {
  const header = await read(0, ELF_HEADER_BYTES);
  const decoded = decodeElfHeader(header);
  const segments = (decoded && (await readSegments(read, decoded))) ?? [];
  const payload = segments.findLast(({ type }) => type === PT_LOAD);
  const parts = await readParts(
    read,
    segments.filter((segment) => segment !== payload),
  );
  if (!decoded || !payload || !parts) return undefined;
  return {
    header,
    physicalEntry: decoded.entry - payload.virtualAddress + payload.physicalAddress,
    parts,
    payload,
  };
}

/**
 * An ELF file for a boot loader, which copies segments and never maps them, so they need no padding. The bytes
 * of `last` are left for the caller to append, at a multiple of its alignment.
 */
export function packExecutable(header: Uint8Array, parts: Part[], last: Omit<Segment, "offset">): Uint8Array {
  let offset = ELF_HEADER_BYTES + (parts.length + 1) * SEGMENT_HEADER_BYTES;
  const placed = parts.map((part) => {
    const at = offset;
    offset += Math.ceil(part.bytes.length / 8) * 8;
    const alignment = part.type === PT_LOAD ? 1n : part.alignment;
    return { ...part, offset: at, fileBytes: part.bytes.length, alignment };
  });
  const file = new Uint8Array(Math.ceil(offset / Number(last.alignment)) * Number(last.alignment));
  file.set(header.subarray(0, ELF_HEADER_BYTES));
  file.set(encodeSegments([...placed, { ...last, offset: file.length }]), ELF_HEADER_BYTES);
  for (const part of placed) file.set(part.bytes, part.offset);
  const view = viewOf(file);
  view.setBigUint64(32, BigInt(ELF_HEADER_BYTES), true); // e_phoff
  view.setBigUint64(40, 0n, true); // e_shoff
  view.setUint16(56, placed.length + 1, true); // e_phnum
  view.setUint32(60, 0, true); // e_shnum and e_shstrndx
  return file;
}
