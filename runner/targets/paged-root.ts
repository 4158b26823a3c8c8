/** Boots an image with its root filesystem left on the machine's disk, where pages that are never used cost no memory. */
import { decodeElfHeader, encodeSegments, PT_LOAD, readSegments, viewOf } from "../../core/elf.ts";
import { isPaged, ROOT_BYTES_AT } from "../../core/image.ts";
import { readerOf } from "../../host/read-at.ts";
import type { Image } from "../image.ts";

/** The physical address at which what is loaded of the image ends. */
export function residentEnd(image: Image): number {
  return image.loadedEnd - (isPaged(image) ? image.root.bytes : 0);
}

/** The image up to its root filesystem, as an image whose root is empty. */
export async function withoutRoot({ file, root }: Image): Promise<Uint8Array> {
  const head = await readerOf(file)(0, root.offset);
  const header = decodeElfHeader(head);
  const segments = (header && (await readSegments(readerOf(file), header))) ?? [];
  const payload = segments.findLast(({ type }) => type === PT_LOAD);
  if (!header || !payload) return head;
  payload.fileBytes = root.offset - payload.offset;
  payload.memoryBytes = BigInt(payload.fileBytes);
  head.set(encodeSegments(segments), header.segmentTableOffset);
  viewOf(head).setBigUint64(payload.offset + ROOT_BYTES_AT, 0n, true);
  return head;
}
