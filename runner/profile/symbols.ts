/** Function names from an ELF file's symbol table. The file is a user's, so a damaged one only has no names. */
import {
  decodeElfHeader,
  ELF_HEADER_BYTES,
  PT_LOAD,
  type ReadAt,
  readSegments,
  viewOf,
} from "../../core/elf.ts";
import { loadDemangler } from "./demangle.ts";

const SECTION_BYTES = 64;
const SYMBOL_BYTES = 24;
const SHT_SYMTAB = 2;
const SHT_DYNSYM = 11;
const STT_FUNC = 2;
const MAX_TABLE_BYTES = 64 << 20;
const MAX_NAME_BYTES = 4096;

/** The function at an offset in the file. */
export type Namer = (offset: number) => string | undefined;

async function readTables(read: ReadAt): Promise<{ symbols: DataView; names: Buffer } | undefined> {
  const header = viewOf(await read(0, ELF_HEADER_BYTES));
  const table = await read(Number(header.getBigUint64(40, true)), header.getUint16(60, true) * SECTION_BYTES);
  const sections = Array.from({ length: Math.floor(table.length / SECTION_BYTES) }, (_, index) =>
    viewOf(table.subarray(index * SECTION_BYTES)),
  );
  const ofType = (type: number): DataView | undefined =>
    sections.find((it) => it.getUint32(4, true) === type);
  const content = (section: DataView): Promise<Uint8Array> =>
    read(
      Number(section.getBigUint64(24, true)),
      Math.min(Number(section.getBigUint64(32, true)), MAX_TABLE_BYTES),
    );
  const symbols = ofType(SHT_SYMTAB) ?? ofType(SHT_DYNSYM);
  const names = symbols && sections[symbols.getUint32(40, true)];
  return names && { symbols: viewOf(await content(symbols)), names: Buffer.from(await content(names)) };
}

export async function readNamer(read: ReadAt): Promise<Namer> {
  const header = decodeElfHeader(await read(0, ELF_HEADER_BYTES));
  const tables = header && (await readTables(read));
  if (!header || !tables) return () => undefined;
  const { symbols, names } = tables;
  const segments = ((await readSegments(read, header)) ?? []).filter(({ type }) => type === PT_LOAD);
  const functions: { start: number; end: number; name: number }[] = [];
  for (let at = 0; at + SYMBOL_BYTES <= symbols.byteLength; at += SYMBOL_BYTES) {
    if ((symbols.getUint8(at + 4) & 15) !== STT_FUNC) continue;
    const start = Number(symbols.getBigUint64(at + 8, true));
    functions.push({
      start,
      end: start + Number(symbols.getBigUint64(at + 16, true)),
      name: symbols.getUint32(at, true),
    });
  }
  const demangle = await loadDemangler();
  const known = new Map<number, string | undefined>();
  const find: Namer = (offset) => {
    const segment = segments.find((it) => offset >= it.offset && offset < it.offset + it.fileBytes);
    const address = segment ? offset - segment.offset + Number(segment.virtualAddress) : -1;
    const found = functions.find(({ start, end }) => address >= start && address < end);
    return (
      found && demangle(names.toString("utf8", found.name, found.name + MAX_NAME_BYTES).split("\0")[0] ?? "")
    );
  };
  return (offset) => {
    if (!known.has(offset)) known.set(offset, find(offset));
    return known.get(offset);
  };
}
