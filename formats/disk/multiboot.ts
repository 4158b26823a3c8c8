// An image as Multiboot 2 loads it. The root filesystem becomes a module, which the loader may put anywhere:
// UEFI firmware keeps some memory at 8 MiB for itself, so a whole image would not fit at its own address.

import { packExecutable, type ReadAt, splitImage } from "../../core/elf.ts";
import { UnikilnError } from "../../core/errors.ts";
import { encodePayloadHead, isPaged, type Manifest, readImageLayout } from "../../core/image.ts";
import { joined, literal, range } from "./content.ts";
import type { GrubEntry } from "./grub.ts";

const PT_NULL = 0;
const MAGIC = 0xe852_50d6;

/** For i386. Its tags give the entry point, ask for modules on page boundaries, and end the list. */
function multibootHeader(entry: number): Uint8Array {
  const tags = [3, 12, entry, 0, 6, 8, 0, 8];
  const bytes = 4 * (4 + tags.length);
  return new Uint8Array(Uint32Array.of(MAGIC, 0, bytes, -(MAGIC + bytes), ...tags).buffer);
}

/** Where an EROFS superblock has its `volume_name`. */
const LABEL = { offset: 1024 + 64, bytes: 16 };

/** The root filesystem, labelled so that the kernel takes no other disk's for it. Nothing if it is not to be paged. */
export async function pagedRootOf(
  read: ReadAt,
  sha256: string,
): Promise<Pick<GrubEntry, "module" | "rootLabel">> {
  const layout = await readImageLayout(read);
  if (!isPaged(layout)) return {};
  const [{ offset, bytes }, rootLabel] = [layout.root, sha256.slice(0, LABEL.bytes)];
  const end = LABEL.offset + LABEL.bytes;
  const label = literal(new TextEncoder().encode(rootLabel));
  return {
    rootLabel,
    module: joined(range(read, offset, LABEL.offset), label, range(read, offset + end, bytes - end)),
  };
}

/** `manifest` replaces the image's own. */
export async function multibootOf(
  read: ReadAt,
  manifest?: Manifest,
): Promise<Pick<GrubEntry, "protocol" | "kernel" | "module">> {
  const layout = await readImageLayout(read);
  const image = await splitImage(read);
  if (!image) throw new UnikilnError("invalid_image", "This image is damaged. Build it again.");

  const { header, physicalEntry, parts, payload } = image;
  const head = encodePayloadHead(manifest ?? layout.manifest, 0);
  const marker = {
    ...payload,
    type: PT_NULL,
    memoryBytes: 0n,
    bytes: multibootHeader(Number(physicalEntry)),
  };
  const last = { ...payload, fileBytes: head.length, memoryBytes: BigInt(head.length) };
  return {
    protocol: "multiboot2",
    kernel: joined(literal(packExecutable(header, [marker, ...parts], last)), literal(head)),
    module: layout.root.bytes > 0 ? range(read, layout.root.offset, layout.root.bytes) : undefined,
  };
}
