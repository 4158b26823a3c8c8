/** LZ4's raw blocks, made and read by its own command (https://github.com/lz4/lz4/blob/dev/doc/lz4_Frame_format.md). */
import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { drain, runChecked, startChild } from "./child.ts";
import { requireTool } from "./tools.ts";

/** Its best. Decompression is as quick at any level. */
const LEVEL = 12;
/** The magic, the flags, the block size and their checksum. */
const FRAME_HEADER_BYTES = 7;
const NOT_COMPRESSED = 0x8000_0000;
/** Of the legacy frame, which is just blocks after their lengths. */
const LEGACY_MAGIC = 0x184c_2102;

/** Writes `PATH.lz4` for each path, in independent blocks that each hold `blockBytes` of it. */
export async function compressFiles(
  paths: string[],
  blockBytes: number,
  signal?: AbortSignal,
): Promise<void> {
  const flags = [`-${LEVEL}`, `-B${blockBytes}`, "-BI", "--no-frame-crc", "--quiet", "--multiple"];
  if (paths.length > 0) await runChecked([requireTool("lz4"), ...flags, "--", ...paths], { signal });
}

/** The blocks of such a file, in order. One that LZ4 could not shorten is `undefined`. */
export async function* blocksOf(path: string): AsyncGenerator<Buffer | undefined> {
  let held: Buffer = Buffer.alloc(0);
  for await (const chunk of createReadStream(`${path}.lz4`, {
    start: FRAME_HEADER_BYTES,
    highWaterMark: 1 << 20,
  })) {
    held = Buffer.concat([held, chunk]);
    while (held.length >= 4) {
      const word = held.readUInt32LE();
      const end = 4 + (word % NOT_COMPRESSED);
      if (word === 0) return;
      if (held.length < end) break;
      yield word < NOT_COMPRESSED ? held.subarray(4, end) : undefined;
      held = held.subarray(end);
    }
  }
}

/** What the blocks hold, joined, or `undefined` if one is damaged or they hold over `mostBytes`. */
export async function decompressBlocks(blocks: Uint8Array[], mostBytes: number): Promise<Buffer | undefined> {
  const word = (value: number): Uint8Array => new Uint8Array(Uint32Array.of(value).buffer);
  const child = startChild([requireTool("lz4"), "--decompress", "--stdout"], { stdin: "pipe" });
  child.stdin.end(
    Buffer.concat([word(LEGACY_MAGIC), ...blocks.flatMap((block) => [word(block.length), block])]),
  );
  let total = 0;
  async function* bounded(): AsyncGenerator<Buffer> {
    for await (const chunk of child.stdout) {
      total += chunk.length;
      if (total > mostBytes) return void child.kill();
      yield chunk;
    }
  }
  const [bytes, { exitCode }] = await Promise.all([buffer(bounded()), child.exited, drain(child.stderr)]);
  return exitCode === 0 && total <= mostBytes ? bytes : undefined;
}
