/**
 * Most images have a kernel that cannot mount volumes, so that they do not pay for ext4. To run one with a volume, the
 * runner puts its files behind a kernel that can, in a temporary image.
 */
import { createReadStream } from "node:fs";
import { encodePayloadHead, type Manifest, readImageLayout } from "../../core/image.ts";
import { kernelHead } from "../../host/kernel.ts";
import { readerOf } from "../../host/read-at.ts";
import { descriptorPath, shareCopy } from "../../host/sandbox.ts";
import type { Image } from "../image.ts";

async function* withKernel({ file, root }: Image, manifest: Manifest): AsyncGenerator<Uint8Array> {
  const payloadHead = encodePayloadHead(manifest, root.bytes);
  yield await kernelHead(manifest.variant, payloadHead.length + root.bytes);
  yield payloadHead;
  yield* createReadStream(descriptorPath(file.fd), { start: root.offset, end: root.offset + root.bytes - 1 });
}

export async function withVolumeKernel<T>(image: Image, work: (image: Image) => Promise<T>): Promise<T> {
  const { features = [], variant } = image.manifest;
  if (features.includes("volumes")) return work(image);
  const manifest: Manifest = {
    ...image.manifest,
    variant: variant === "full" ? "full" : "volumes",
    features: [...features, "volumes"],
  };
  const file = await shareCopy(withKernel(image, manifest));
  try {
    await file.chmod(0o444);
    return await work({ ...(await readImageLayout(readerOf(file))), file, bytes: (await file.stat()).size });
  } finally {
    await file.close();
  }
}
