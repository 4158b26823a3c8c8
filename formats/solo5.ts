// An image as Solo5's `hvt` tender loads it: at virtual addresses that are physical, in whole pages, with two notes.

import {
  type Part,
  PT_LOAD,
  PT_NOTE,
  packExecutable,
  type Segment,
  splitImage,
  viewOf,
} from "../core/elf.ts";
import { UnikilnError } from "../core/errors.ts";
import { PAGE_BYTES, roundUp } from "../core/image.ts";

const ENTRY_AT = 24;
const NOTE_HEADER_BYTES = 20;
const HVT_TARGET = 1;
const HVT_VERSION = 2;

/** A manifest of devices has a version, a count, and a first entry that is none. */
const DEVICES = { version: 1, entryBytes: 104, typeAt: 68, reserved: 1 << 30 };

/** The tender reads only the first note of a segment. */
function note(type: "ABI1" | "MFT1", words: Uint32Array): Part {
  const bytes = new Uint8Array(NOTE_HEADER_BYTES + words.byteLength);
  viewOf(bytes).setUint32(0, "Solo5\0".length, true);
  viewOf(bytes).setUint32(4, words.byteLength, true);
  bytes.set(new TextEncoder().encode(`${type}Solo5`), 8);
  bytes.set(new Uint8Array(words.buffer), NOTE_HEADER_BYTES);
  const nowhere = { virtualAddress: 0n, physicalAddress: 0n, memoryBytes: 0n };
  return { type: PT_NOTE, flags: 0, ...nowhere, alignment: 4n, bytes };
}

/** Its first word is padding, which aligns the rest to 8 bytes in the note. */
function noDevices(): Uint32Array {
  const words = new Uint32Array(3 + DEVICES.entryBytes / 4);
  words.set([0, DEVICES.version, 1]);
  words[3 + DEVICES.typeAt / 4] = DEVICES.reserved;
  return words;
}

function inPlace<S extends Pick<Segment, "physicalAddress" | "memoryBytes">>(segment: S): S {
  const memoryBytes = BigInt(roundUp(Number(segment.memoryBytes), PAGE_BYTES));
  return { ...segment, virtualAddress: segment.physicalAddress, memoryBytes };
}

/** Takes all of an image that comes before its payload, and gives the same for the tender. */
export async function solo5Head(head: Uint8Array): Promise<Uint8Array> {
  const image = await splitImage(async (offset, length) => head.subarray(offset, offset + length));
  if (!image) throw new UnikilnError("internal", "The kernel for Solo5 is damaged.");

  const parts = image.parts.filter(({ type }) => type === PT_LOAD);
  const notes = [note("ABI1", Uint32Array.of(HVT_TARGET, HVT_VERSION, 0, 0)), note("MFT1", noDevices())];
  const packed = packExecutable(head, [...notes, ...parts.map(inPlace)], inPlace(image.payload));
  viewOf(packed).setBigUint64(ENTRY_AT, image.physicalEntry, true);
  return packed;
}
