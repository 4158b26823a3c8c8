// An x86-64 Linux program, static or dynamic, or a script that starts with #!. It is parsed and never run.

import { readPart } from "../../client/files/content.ts";
import { scan } from "../../client/files/scan.ts";
import { type HostContent, type Node, sizeOf } from "../../client/files/tree.ts";
import { findFault } from "./elf-check.ts";
import type { InputKind, Program } from "./kind.ts";
import { refusal, refuseUnknown } from "./refusals.ts";

const ELF_MAGIC = "\x7fELF";
const START_BYTES = 4096;
const MAX_MENDED_BYTES = 16 * 1024 * 1024;

function isElf(start: Buffer): boolean {
  return start.length > 0 && ELF_MAGIC.startsWith(start.toString("latin1", 0, ELF_MAGIC.length));
}

function isScript(start: Buffer): boolean {
  return /^(\xef\xbb\xbf)?#!/.test(start.toString("latin1", 0, 5));
}

export function isProgram(node: Node): boolean {
  const start = readPart(node, 0, 5);
  return isElf(start) || isScript(start);
}

/** Linux cannot run a script with a byte-order mark, or whose first line ends in CRLF. */
function mended(node: Node, start: Buffer): Buffer | undefined {
  if (!/^(\xef|[^\n]*\r\n)/.test(start.toString("latin1")) || sizeOf(node) > MAX_MENDED_BYTES)
    return undefined;
  const text = readPart(node, 0, MAX_MENDED_BYTES)
    .toString("latin1")
    .replace(/^\xef\xbb\xbf/, "");
  return Buffer.from(/^[^\n]*\r\n/.test(text) ? text.replaceAll("\r\n", "\n") : text, "latin1");
}

/** Refuses a file that cannot run. Returns the bytes to run. */
export async function checkProgram(node: Node, name: string): Promise<Uint8Array | HostContent> {
  const start = readPart(node, 0, START_BYTES);
  const content = node.content ?? start;
  if (isScript(start)) return mended(node, start) ?? content;
  if (!isElf(start)) throw refuseUnknown({ name, start });
  const fault = await findFault(async (offset, length) => readPart(node, offset, length), sizeOf(node));
  if (fault) throw refusal(name, fault);
  return content;
}

/** An upload's name is anyone's text, so only a plain last part of it becomes the file's name. */
function fileNameFrom(name: string): string {
  const plain = name.replace(/^.*[/\\]/s, "").replace(/\p{Cc}/gu, "");
  return /^\.{0,2}$/.test(plain) || Buffer.byteLength(plain) > 255 ? "program" : plain;
}

export async function loadProgram(node: Node, name: string, path?: string): Promise<Program> {
  return { path, name: fileNameFrom(name), content: await checkProgram(node, name) };
}

export const program: InputKind = {
  matches: ({ start }) => !!start && (isElf(start) || isScript(start)),
  load: async ({ path, name }) => ({ program: await loadProgram(scan(path, undefined), name, path) }),
};
