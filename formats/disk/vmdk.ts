// A stream-optimized VMDK, as in VMware's "Virtual Disk Format 5.0". It is the kind that vSphere imports.
//
// The format wants each grain in zlib's form. They are stored and not compressed, so that the length is known beforehand.

import { viewOf } from "../../core/elf.ts";
import { roundUp } from "../../core/image.ts";
import { type Content, padded } from "./content.ts";

const SECTOR_BYTES = 512;
const GRAIN_SECTORS = 128;
const GRAIN_BYTES = GRAIN_SECTORS * SECTOR_BYTES;
/** A grain with its marker and zlib's framing. */
const STORED_SECTORS = GRAIN_SECTORS + 1;
const TABLE_ENTRIES = 512;
const [TABLE_MARKER, DIRECTORY_MARKER, FOOTER_MARKER] = [1, 2, 3];
/** In the first header, for the directory that is still to come. */
const AT_END = 2n ** 64n - 1n;

function header(sectors: number, directoryAt: bigint): Uint8Array {
  const bytes = new Uint8Array(SECTOR_BYTES);
  const view = viewOf(bytes);
  // Its version, and the flags for a test of line ends, for compressed grains and for markers.
  bytes.set([0x4b, 0x44, 0x4d, 0x56, 3, 0, 0, 0, 1, 0, 3, 0]);
  const fields = { 12: sectors, 20: GRAIN_SECTORS, 28: 1, 36: 1, 56: directoryAt, 64: GRAIN_SECTORS };
  for (const [at, value] of Object.entries(fields)) view.setBigUint64(Number(at), BigInt(value), true);
  view.setUint32(44, TABLE_ENTRIES, true);
  // The line ends, and the number of deflate.
  bytes.set([0x0a, 0x20, 0x0d, 0x0a, 1], 73);
  return bytes;
}

function descriptor(sectors: number): Uint8Array {
  return new TextEncoder().encode(`# Disk DescriptorFile
version=1
CID=fffffffe
parentCID=ffffffff
createType="streamOptimized"

# Extent description
RW ${sectors} SPARSE "disk.vmdk"

# The Disk Data Base
#DDB

ddb.virtualHWVersion = "4"
ddb.adapterType = "ide"
ddb.geometry.cylinders = "${Math.floor(sectors / (16 * 63))}"
ddb.geometry.heads = "16"
ddb.geometry.sectors = "63"
`);
}

/** RFC 1950. The sums stay exact over one grain. */
function adler32(bytes: Uint8Array): number {
  let [low, high] = [1, 0];
  for (const byte of bytes) {
    low += byte;
    high += low;
  }
  return (high % 65521) * 65536 + (low % 65521);
}

/** One of deflate's stored blocks holds under 64 KiB, so a grain takes two. */
function storedGrain(grain: Uint8Array, nth: number): Uint8Array {
  const [bytes, half] = [new Uint8Array(STORED_SECTORS * SECTOR_BYTES), GRAIN_BYTES / 2];
  const view = viewOf(bytes);
  view.setBigUint64(0, BigInt(nth * GRAIN_SECTORS), true);
  view.setUint32(8, GRAIN_BYTES + 16, true);
  bytes.set([0x78, 0x01], 12);
  for (const isLast of [0, 1]) {
    const at = 14 + isLast * (5 + half);
    bytes.set([isLast, 0x00, 0x80, 0xff, 0x7f], at);
    bytes.set(grain.subarray(isLast * half, (isLast + 1) * half), at + 5);
  }
  view.setUint32(24 + GRAIN_BYTES, adler32(grain));
  return bytes;
}

/** A marker, and then the metadata that it announces. */
function marked(type: number, content: Uint8Array): Uint8Array {
  const bytes = new Uint8Array(SECTOR_BYTES + roundUp(content.length, SECTOR_BYTES));
  viewOf(bytes).setBigUint64(0, BigInt(bytes.length / SECTOR_BYTES - 1), true);
  viewOf(bytes).setUint32(12, type, true);
  bytes.set(content, SECTOR_BYTES);
  return bytes;
}

function sectorList(length: number, sectorOf: (nth: number) => number): Uint8Array {
  const bytes = new Uint8Array(4 * length);
  for (let nth = 0; nth < length; nth++) viewOf(bytes).setUint32(4 * nth, sectorOf(nth), true);
  return bytes;
}

async function* grainsOf(disk: Content): AsyncGenerator<Uint8Array> {
  const grain = new Uint8Array(GRAIN_BYTES);
  let filled = 0;
  for await (let chunk of disk.chunks()) {
    while (chunk.length > 0) {
      const part = chunk.subarray(0, GRAIN_BYTES - filled);
      grain.set(part, filled);
      [chunk, filled] = [chunk.subarray(part.length), (filled + part.length) % GRAIN_BYTES];
      if (filled === 0) yield grain;
    }
  }
}

export function vmdkOf(raw: Content): Content {
  const disk = padded(raw, GRAIN_BYTES);
  const [sectors, grains] = [disk.bytes / SECTOR_BYTES, disk.bytes / GRAIN_BYTES];
  const tables = Math.ceil(grains / TABLE_ENTRIES);
  // Each table, with its marker, follows its own grains.
  const tableSectors = 1 + (4 * TABLE_ENTRIES) / SECTOR_BYTES;
  const sectorAfter = (grainCount: number, tableCount: number): number =>
    GRAIN_SECTORS + grainCount * STORED_SECTORS + tableCount * tableSectors;
  const table = (nth: number): Uint8Array =>
    sectorList(TABLE_ENTRIES, (entry) => {
      const grain = nth * TABLE_ENTRIES + entry;
      return grain < grains ? sectorAfter(grain, nth) : 0;
    });
  const directory = sectorList(
    tables,
    (nth) => sectorAfter(Math.min(grains, (nth + 1) * TABLE_ENTRIES), nth) + 1,
  );
  const end = [
    marked(DIRECTORY_MARKER, directory),
    marked(FOOTER_MARKER, header(sectors, BigInt(sectorAfter(grains, tables) + 1))),
    new Uint8Array(SECTOR_BYTES),
  ];
  return {
    bytes: end.reduce((sum, { length }) => sum + length, sectorAfter(grains, tables) * SECTOR_BYTES),
    async *chunks() {
      const start = new Uint8Array(GRAIN_BYTES);
      start.set(header(sectors, AT_END));
      start.set(descriptor(sectors), SECTOR_BYTES);
      yield start;
      let done = 0;
      for await (const grain of grainsOf(disk)) {
        yield storedGrain(grain, done++);
        if (done % TABLE_ENTRIES === 0 || done === grains)
          yield marked(TABLE_MARKER, table(Math.ceil(done / TABLE_ENTRIES) - 1));
      }
      yield* end;
    },
  };
}
