// The 32-bit words of a compiled ruleset. kernel/firewall/src/rules/program.rs gives their layout.

import type { Family, Prefix } from "../../core/router/address.ts";

/** The position of each word of the header. */
export const HEADER = {
  input: 0,
  forward: 1,
  output: 2,
  trackedFamilies: 3,
  counterLines: 4,
  interfaces: 5,
  routes: 6,
  format: 7,
  prerouting: 8,
  postrouting: 9,
  keyParts: 10,
  bucketCount: 11,
  meters: 12,
  vlans: 13,
  interfaceNames: 14,
  counterFiles: 15,
} as const;
export const HEADER_WORDS = Object.keys(HEADER).length;
/** It follows the seven words that were the whole header in version 0.1.0. */
export const FORMAT = 0x756b_6602;
/** What a stage has in place of a policy, if it is no chain. */
export const [TRACK_STAGE, TRANSLATE_STAGE] = [3, 4];

/** An address in the kernel's form, where IPv4 is mapped into IPv6. */
export function prefixWords({ family, value, bits }: Prefix): number[] {
  return [
    ...wideWords(family === 4 ? (0xffffn << 32n) | (value >> 96n) : value),
    family === 4 ? 96 + bits : bits,
  ];
}

/** 128 bits, with the highest first. */
export function wideWords(value: bigint): number[] {
  return [96n, 64n, 32n, 0n].map((shift) => Number(BigInt.asUintN(32, value >> shift)));
}

export function familyBits(families: Family[]): number {
  return families.reduce((bits, family) => bits | (1 << family), 0);
}

export class WordList {
  readonly words: number[];

  constructor(headerWords: number) {
    this.words = Array(headerWords).fill(0);
  }

  setHeader(header: Record<keyof typeof HEADER, number>): void {
    for (const [name, at] of Object.entries(HEADER)) this.words[at] = header[name as keyof typeof HEADER];
  }

  at(position: number): number {
    return this.words[position] ?? 0;
  }

  /** Of the list at that position, each of `width` words. */
  items(position: number, width: number): number[][] {
    const start = (nth: number): number => position + 1 + nth * width;
    const length = Math.min(this.at(position), this.words.length);
    return Array.from({ length }, (_, nth) => this.words.slice(start(nth), start(nth + 1)));
  }

  /** Returns their position. */
  add(words: number[]): number {
    const at = this.words.length;
    for (const word of words) this.words.push(word);
    return at;
  }

  list(items: number[][]): number {
    return this.add([items.length, ...items.flat()]);
  }

  /** A list of its bytes. What could disturb a terminal is replaced. */
  text(text: string): number {
    return this.list([...new TextEncoder().encode(text.replace(/\p{C}/gu, "?"))].map((byte) => [byte]));
  }

  base64(): string {
    const view = new DataView(new ArrayBuffer(4 * this.words.length));
    for (const [at, word] of this.words.entries()) view.setUint32(4 * at, word, true);
    const bytes = new Uint8Array(view.buffer);
    let text = "";
    for (let at = 0; at < bytes.length; at += 4096)
      text += String.fromCharCode(...bytes.subarray(at, at + 4096));
    return btoa(text);
  }
}

export function wordsOf(base64: string): WordList {
  const view = new DataView(Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0)).buffer);
  const list = new WordList(0);
  for (let at = 0; at + 4 <= view.byteLength; at += 4) list.words.push(view.getUint32(at, true));
  return list;
}
