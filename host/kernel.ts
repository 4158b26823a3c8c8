// Turns a prebuilt kernel into the front of an image. Its loaded bytes keep their addresses.

import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import {
  decodeElfHeader,
  type Part,
  PT_LOAD,
  packExecutable,
  type ReadAt,
  readParts,
  readSegments,
} from "../core/elf.ts";
import { UnikilnError } from "../core/errors.ts";
import { type KernelFile, PAGE_BYTES, roundUp } from "../core/image.ts";
import { kernelPath, setupCommand } from "./paths.ts";
import { requireBuilt } from "./tools.ts";

const PF_READ = 4;

async function readKernel(variant: KernelFile): Promise<{ path: string; kernel: Buffer; parts: Part[] }> {
  const path = requireBuilt(kernelPath(variant), "The kernel");
  const kernel = await readFile(path);
  const read: ReadAt = async (offset, length) => kernel.subarray(offset, offset + length);
  const header = decodeElfHeader(kernel);
  const parts = (await readParts(read, (header && (await readSegments(read, header))) ?? [])) ?? [];
  return { path, kernel, parts };
}

/** A digest of the loaded bytes. A runner takes the same from an image, for a result's `versions.kernel`. */
export async function kernelVersion(variant: KernelFile): Promise<string> {
  const hash = createHash("sha256");
  for (const { type, bytes } of (await readKernel(variant)).parts) if (type === PT_LOAD) hash.update(bytes);
  return hash.digest("hex").slice(0, 12);
}

function physicalEnd(part: Part): number {
  return Number(part.physicalAddress + part.memoryBytes);
}

/** Everything in the image before the payload: the kernel without its symbols, whose last segment is one of `payloadBytes`. */
export async function kernelHead(variant: KernelFile, payloadBytes: number): Promise<Uint8Array> {
  const { path, kernel, parts } = await readKernel(variant);
  const [last] = parts.filter(({ type }) => type === PT_LOAD).sort((a, b) => physicalEnd(b) - physicalEnd(a));
  if (!last) {
    throw new UnikilnError(
      "internal",
      `The kernel at ${path} is damaged. Delete it and run \`${setupCommand}\`.`,
    );
  }
  const physicalAddress = BigInt(roundUp(physicalEnd(last), PAGE_BYTES));
  return packExecutable(kernel, parts, {
    type: PT_LOAD,
    flags: PF_READ,
    physicalAddress,
    virtualAddress: physicalAddress + last.virtualAddress - last.physicalAddress,
    fileBytes: payloadBytes,
    memoryBytes: BigInt(payloadBytes),
    alignment: BigInt(PAGE_BYTES),
  });
}
