/**
 * An image has the smallest kernel that its program needs. Where one run needs more, such as volumes or a second
 * vCPU, the runner puts the image's files behind a kernel that has it, in a temporary image.
 */
import { createReadStream } from "node:fs";
import {
  encodePayloadHead,
  featuresOf,
  KernelVariant,
  type Manifest,
  readImageLayout,
} from "../core/image.ts";
import { upgradeRules } from "../formats/firewall/upgrade.ts";
import { kernelHead } from "../host/kernel.ts";
import { readerOf } from "../host/read-at.ts";
import { descriptorPath, shareCopy } from "../host/sandbox.ts";
import type { Image } from "./image.ts";

async function* swapped({ file, root }: Image, manifest: Manifest): AsyncGenerator<Uint8Array> {
  const payloadHead = encodePayloadHead(manifest, root.bytes);
  yield await kernelHead(manifest.variant, payloadHead.length + root.bytes);
  yield payloadHead;
  yield* createReadStream(descriptorPath(file.fd), { start: root.offset, end: root.offset + root.bytes - 1 });
}

/** Gives `work` the image behind today's kernel, of that variant or of its own, whichever is larger. */
export async function withKernel<T>(
  image: Image,
  least: KernelVariant,
  work: (image: Image) => Promise<T>,
): Promise<T> {
  const own = image.manifest.variant;
  const variant = KernelVariant.options.findLast((it) => it === own || it === least) ?? own;
  const firewall = image.manifest.firewall && upgradeRules(image.manifest.firewall);
  const file = await shareCopy(
    swapped(image, { ...image.manifest, variant, features: featuresOf(variant), firewall }),
  );
  try {
    await file.chmod(0o444);
    return await work({ ...(await readImageLayout(readerOf(file))), file, bytes: (await file.stat()).size });
  } finally {
    await file.close();
  }
}

export function withVolumeKernel<T>(image: Image, work: (image: Image) => Promise<T>): Promise<T> {
  return image.manifest.features?.includes("volumes") ? work(image) : withKernel(image, "volumes", work);
}
