// Turns a prebuilt kernel into the front of an image. Its loaded bytes keep their offsets and addresses.

import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import {
  decodeElfHeader,
  encodeSegments,
  PT_LOAD,
  PT_NOTE,
  readSegments,
  SEGMENT_HEADER_BYTES,
  type Segment,
} from "../core/elf.ts";
import { UnikilnError } from "../core/errors.ts";
import { type KernelVariant, PAGE_BYTES, roundUp } from "../core/image.ts";
import { kernelPath, packageVersion, setupCommand } from "../host/paths.ts";
import { requireBuilt } from "../host/tools.ts";

const PF_READ = 4;

export async function kernelVersion(variant: KernelVariant): Promise<string> {
  const digest = createHash("sha256")
    .update(await readFile(kernelPath(variant)))
    .digest("hex");
  return `${packageVersion}+${digest.slice(0, 12)}`;
}

function physicalEnd(segment: Segment): number {
  return Number(segment.physicalAddress + segment.memoryBytes);
}

/**
 * Everything in the image before the payload: the kernel without its symbols, then a new segment table whose
 * last entry is a payload of `payloadBytes`, then padding.
 */
export async function kernelHead(variant: KernelVariant, payloadBytes: number): Promise<Buffer> {
  const path = requireBuilt(kernelPath(variant), "The kernel");
  const kernel = await readFile(path);
  const header = decodeElfHeader(kernel);
  const all =
    header &&
    (await readSegments(async (offset, length) => kernel.subarray(offset, offset + length), header));
  const kept = (all ?? []).filter(({ type }) => type === PT_LOAD || type === PT_NOTE);
  const [last] = kept.filter(({ type }) => type === PT_LOAD).sort((a, b) => physicalEnd(b) - physicalEnd(a));
  const keptBytes = Math.max(
    ...kept.filter(({ fileBytes }) => fileBytes > 0).map(({ offset, fileBytes }) => offset + fileBytes),
  );
  if (!last || keptBytes > kernel.length) {
    throw new UnikilnError(
      "internal",
      `The kernel at ${path} is damaged. Delete it and run \`${setupCommand}\`.`,
    );
  }

  const tableOffset = roundUp(keptBytes, 8);
  const head = Buffer.alloc(roundUp(tableOffset + (kept.length + 1) * SEGMENT_HEADER_BYTES, PAGE_BYTES));
  const physicalAddress = BigInt(roundUp(physicalEnd(last), PAGE_BYTES));
  const payload: Segment = {
    type: PT_LOAD,
    flags: PF_READ,
    offset: head.length,
    physicalAddress,
    virtualAddress: physicalAddress + last.virtualAddress - last.physicalAddress,
    fileBytes: payloadBytes,
    memoryBytes: BigInt(payloadBytes),
    alignment: BigInt(PAGE_BYTES),
  };
  kernel.copy(head, 0, 0, keptBytes);
  head.set(encodeSegments([...kept, payload]), tableOffset);
  head.writeBigUInt64LE(BigInt(tableOffset), 32); // e_phoff
  head.writeUInt16LE(kept.length + 1, 56); // e_phnum
  head.writeBigUInt64LE(0n, 40); // e_shoff
  head.writeUInt32LE(0, 60); // e_shnum and e_shstrndx
  return head;
}
