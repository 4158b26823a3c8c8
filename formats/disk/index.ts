// An image as a bootable disk. The same image, loader and parameters always give the same bytes.

import { z } from "zod";
import type { ReadAt } from "../../core/elf.ts";
import { type Manifest, readImageLayout } from "../../core/image.ts";
import { type Content, padded } from "./content.ts";
import { grubDisk } from "./grub.ts";
import { multibootOf, pagedRootOf } from "./multiboot.ts";
import { ovaOf } from "./ova.ts";
import { qcow2Of } from "./qcow2.ts";
import { tarOf } from "./tar.ts";
import { vmdkOf } from "./vmdk.ts";

export const ExportFormat = z.enum(["raw", "qcow2", "gce", "vmdk", "ova"]);
export type ExportFormat = z.infer<typeof ExportFormat>;

interface Format {
  label: string;
  extension: string;
  wrap(disk: Content, manifest: Manifest): Content;
  /** Whether the caller is to gzip the bytes. */
  isZipped?: boolean;
}

export const EXPORT_FORMATS: Record<ExportFormat, Format> = {
  raw: { label: "Raw disk", extension: "raw", wrap: (disk) => disk },
  qcow2: { label: "qcow2 disk", extension: "qcow2", wrap: qcow2Of },
  gce: {
    label: "Google Cloud image",
    extension: "tar.gz",
    // Compute Engine takes only whole GiB.
    wrap: (disk) => tarOf({ "disk.raw": padded(disk, 1 << 30) }),
    isZipped: true,
  },
  vmdk: { label: "VMware disk", extension: "vmdk", wrap: vmdkOf },
  ova: { label: "VMware appliance", extension: "ova", wrap: ovaOf },
};

export interface ExportRequest {
  image: ReadAt;
  /** The image's, in hex. */
  sha256: string;
  loader: Uint8Array;
  format: ExportFormat;
  /** The words of the kernel's command line. */
  parameters: string[];
}

/** Throws `invalid_image` before it returns, so before anything is written. */
export async function exportDisk({
  image,
  sha256,
  loader,
  format,
  parameters,
}: ExportRequest): Promise<Content> {
  const entry = { ...(await multibootOf(image)), ...(await pagedRootOf(image, sha256)), parameters };
  return EXPORT_FORMATS[format].wrap(grubDisk(loader, entry), (await readImageLayout(image)).manifest);
}
