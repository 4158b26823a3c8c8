// What a file asks of the loader. Every number in the file may be a lie.

import { setImmediate } from "node:timers/promises";
import { readPart } from "../../client/files/content.ts";
import { isFile, type Node } from "../../client/files/tree.ts";
import {
  decodeElfHeader,
  ELF_HEADER_BYTES,
  PT_DYNAMIC,
  PT_INTERP,
  PT_LOAD,
  readSegments,
  type Segment,
} from "../../core/elf.ts";

const [DT_NEEDED, DT_STRTAB, DT_SONAME, DT_RPATH, DT_RUNPATH] = [1n, 5n, 14n, 15n, 29n];
const EM_X86_64 = 62;
const MAX_DYNAMIC_BYTES = 16384;
const MAX_STRING_BYTES = 4096;
/** As in Linux. */
const MAX_SHEBANG_BYTES = 256;

export interface Needs {
  interpreter?: string;
  soname?: string;
  libraries: string[];
  rpath: string[];
  runpath: string[];
}

function stringAt(node: Node, offset: number): string {
  return readPart(node, offset, MAX_STRING_BYTES).toString().split("\0")[0] ?? "";
}

function dynamicEntries(node: Node, segments: Segment[]): [tag: bigint, value: bigint][] {
  const segment = segments.find(({ type }) => type === PT_DYNAMIC);
  if (!segment) return [];
  const table = readPart(node, segment.offset, Math.min(segment.fileBytes, MAX_DYNAMIC_BYTES));
  const entries: [bigint, bigint][] = [];
  for (let at = 0; at + 16 <= table.length && table.readBigUInt64LE(at) !== 0n; at += 16) {
    entries.push([table.readBigUInt64LE(at), table.readBigUInt64LE(at + 8)]);
  }
  return entries;
}

/** A library is asked about once for each file that needs it. */
const known = new WeakMap<object, Needs | undefined>();

/** `undefined` unless the file is an x86-64 ELF file. */
export async function readNeeds(node: Node | undefined): Promise<Needs | undefined> {
  if (!isFile(node)) return undefined;
  if (!known.has(node.content)) known.set(node.content, await parseNeeds(node));
  return known.get(node.content);
}

async function parseNeeds(node: Node): Promise<Needs | undefined> {
  const header = decodeElfHeader(readPart(node, 0, ELF_HEADER_BYTES));
  if (header?.machine !== EM_X86_64) return undefined;
  // An upload may hold very many such files, and the builder must go on renewing its lease.
  await setImmediate();
  const segments = await readSegments(async (offset, length) => readPart(node, offset, length), header);
  if (!segments) return undefined;

  const entries = dynamicEntries(node, segments);
  const address = entries.find(([tag]) => tag === DT_STRTAB)?.[1] ?? -1n;
  const holder = segments.find(
    ({ type, virtualAddress, fileBytes }) =>
      type === PT_LOAD && address >= virtualAddress && address - virtualAddress < fileBytes,
  );
  const strings = (wanted: bigint): string[] =>
    entries.flatMap(([tag, value]) =>
      holder && tag === wanted
        ? stringAt(node, holder.offset + Number(address - holder.virtualAddress + value))
        : [],
    );
  // The loader takes the last of each.
  const folders = (tag: bigint): string[] => strings(tag).at(-1)?.split(":") ?? [];
  const interpreter = segments.find(({ type, fileBytes }) => type === PT_INTERP && fileBytes > 0);
  return {
    interpreter: interpreter && stringAt(node, interpreter.offset),
    soname: strings(DT_SONAME)[0],
    libraries: strings(DT_NEEDED),
    rpath: folders(DT_RPATH),
    runpath: folders(DT_RUNPATH),
  };
}

/** The words of a script's first line, or `undefined` for any other file. */
export function readShebang(node: Node): string[] | undefined {
  const line = /^#!([^\n\0]*)/.exec(readPart(node, 0, MAX_SHEBANG_BYTES).toString())?.[1];
  return line?.split(/[ \t]+/).filter(Boolean);
}
