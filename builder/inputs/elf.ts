// An x86-64 Linux program, static or dynamic. It is parsed and never run.

import { open } from "node:fs/promises";
import { readerOf } from "../../host/read-at.ts";
import { findFault } from "./elf-check.ts";
import type { InputKind } from "./kind.ts";
import { refusal } from "./refusals.ts";

const MAGIC = "\x7fELF";

/** An upload's name is anyone's text, so only a plain last part of it becomes the file's name. */
export function fileNameFrom(name: string): string {
  const plain = name.replace(/^.*[/\\]/s, "").replace(/\p{Cc}/gu, "");
  return /^\.{0,2}$/.test(plain) || Buffer.byteLength(plain) > 255 ? "program" : plain;
}

export const elf: InputKind = {
  matches: ({ start }) => !!start?.length && MAGIC.startsWith(start.toString("latin1", 0, MAGIC.length)),

  async load({ path, name }) {
    const file = await open(path);
    try {
      const { size } = await file.stat();
      const fault = await findFault(readerOf(file), size);
      if (fault) throw refusal(name, fault);
      return {
        program: { path, name: fileNameFrom(name), content: { path: Buffer.from(path), bytes: size } },
      };
    } finally {
      await file.close();
    }
  },
};
