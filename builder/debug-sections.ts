// Drops DWARF from programs and libraries. Their symbol tables stay, so profiles and crash reports keep their names.
//
// Every byte that a loader reads keeps its offset, and every section its number: a dropped one just becomes empty.

import { writeFileSync } from "node:fs";
import { readPart } from "../client/files/content.ts";
import { type Folder, isFile, type Node, sizeOf, walk } from "../client/files/tree.ts";
import { decodeElfHeader, ELF_HEADER_BYTES, readSegments } from "../core/elf.ts";
import { roundUp } from "../core/image.ts";
import type { Workspace } from "./workspace.ts";

const [ET_EXEC, ET_DYN] = [2, 3];
const SECTION_BYTES = 64;
const SHT_NOBITS = 8;
const SHF_ALLOC = 2n;
const DEBUG_NAME = /^\.(z?debug_|gdb_index$|stab(str)?$)/;
const MAX_NAMES_BYTES = 1 << 20;
const PIECE_BYTES = 4 << 20;
/** The most that linkers leave between two sections that are not loaded. */
const MAX_PADDING_BYTES = 4096;

interface Section {
  /** Its entry in the table, to be changed in place. */
  entry: Buffer;
  offset: number;
  bytes: number;
}

function sectionsIn(table: Buffer): Section[] {
  return Array.from({ length: Math.floor(table.length / SECTION_BYTES) }, (_, index) => {
    const entry = table.subarray(index * SECTION_BYTES, (index + 1) * SECTION_BYTES);
    const bytes = entry.readUInt32LE(4) === SHT_NOBITS ? 0 : Number(entry.readBigUInt64LE(32));
    return { entry, offset: Number(entry.readBigUInt64LE(24)), bytes };
  });
}

/**
 * Whether the file from `start` on is just these parts. Packers such as Bun and `deno compile` append a payload, or find
 * one by its offset, so a file with other bytes there must stay as it is.
 */
function isAccountedFor(node: Node, start: number, parts: Omit<Section, "entry">[]): boolean {
  let end = start;
  for (const { offset, bytes } of parts.toSorted((a, b) => a.offset - b.offset)) {
    if (offset < end || offset - end > MAX_PADDING_BYTES) return false;
    end = offset + bytes;
  }
  return end === sizeOf(node);
}

/** Writes the file without its debugging sections to `path`, and gives its size. Gives nothing if it is to stay as it is. */
async function writeStripped(node: Node, newPath: () => string): Promise<Node["content"]> {
  const head = readPart(node, 0, ELF_HEADER_BYTES);
  const header = decodeElfHeader(head);
  if (!header || ![ET_EXEC, ET_DYN].includes(header.type) || head.readUInt16LE(58) !== SECTION_BYTES)
    return undefined;
  const tableOffset = Number(head.readBigUInt64LE(40));
  const table = readPart(node, tableOffset, head.readUInt16LE(60) * SECTION_BYTES);
  const sections = sectionsIn(table);
  const strings = sections[head.readUInt16LE(62)];
  const names = strings
    ? readPart(node, strings.offset, Math.min(strings.bytes, MAX_NAMES_BYTES))
    : Buffer.alloc(0);
  const isDebug = ({ entry }: Section): boolean =>
    !(entry.readBigUInt64LE(8) & SHF_ALLOC) &&
    DEBUG_NAME.test(
      names.toString("latin1", entry.readUInt32LE(0), entry.readUInt32LE(0) + 16).split("\0")[0] ?? "",
    );
  const filled = sections.filter(({ bytes }) => bytes > 0);
  const cut = filled
    .filter(isDebug)
    .reduce((least, { offset }) => Math.min(least, offset), Number.POSITIVE_INFINITY);
  const segments = await readSegments(async (offset, length) => readPart(node, offset, length), header);
  if (!segments?.length || cut > sizeOf(node)) return undefined;
  const loaded = [
    ...segments.filter(({ fileBytes }) => fileBytes > 0).map(({ offset, fileBytes }) => offset + fileBytes),
    header.segmentTableOffset + segments.length * header.segmentHeaderBytes,
  ];
  const later = filled.filter(({ offset, bytes }) => offset + bytes > cut);
  const movesTable = tableOffset + table.length > cut;
  const parts = [...later, ...(movesTable ? [{ offset: tableOffset, bytes: table.length }] : [])];
  if (loaded.some((end) => end > cut) || !isAccountedFor(node, cut, parts)) return undefined;

  const path = newPath();
  let bytes = 0;
  const append = (piece: Uint8Array): void => {
    writeFileSync(path, piece, { flag: "a" });
    bytes += piece.length;
  };
  const copy = (start: number, length: number): void => {
    for (let done = 0; done < length; done += PIECE_BYTES)
      append(readPart(node, start + done, Math.min(PIECE_BYTES, length - done)));
  };
  const align = (): void => append(Buffer.alloc(roundUp(bytes, 8) - bytes));
  const kept = later.filter((section) => !isDebug(section));
  const newTableOffset = kept.reduce((at, section) => roundUp(at + section.bytes, 8), roundUp(cut, 8));
  head.writeBigUInt64LE(BigInt(newTableOffset), 40);
  append(head);
  copy(ELF_HEADER_BYTES, cut - ELF_HEADER_BYTES);
  for (const section of kept) {
    align();
    section.entry.writeBigUInt64LE(BigInt(bytes), 24);
    copy(section.offset, section.bytes);
  }
  for (const { entry } of later.filter(isDebug)) entry.fill(0);
  align();
  append(table);
  return { path: Buffer.from(path), bytes };
}

/** Changes the tree's files in place, and gives how many bytes that saved. */
export async function dropDebugSections(root: Folder, workspace: Workspace): Promise<number> {
  let saved = 0;
  for (const node of new Set([...walk(root)].map(([, it]) => it))) {
    workspace.throwIfCancelled();
    const before = sizeOf(node);
    if (isFile(node)) node.content = (await writeStripped(node, () => workspace.newPath())) ?? node.content;
    saved += before - sizeOf(node);
  }
  return saved;
}
