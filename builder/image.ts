// Root filesystem → image. The same tree, manifest and kernel always give the same bytes.

import type { Folder, Node } from "../client/files/tree.ts";
import { sizeText } from "../core/build.ts";
import { UnikilnError } from "../core/errors.ts";
import { encodePayloadHead, MAX_IMAGE_BYTES, type Manifest } from "../core/image.ts";
import { kernelHead, kernelVersion } from "../host/kernel.ts";
import { partsOf } from "./contents.ts";
import type { Compressed } from "./erofs/format.ts";
import { layOut } from "./erofs/layout.ts";
import { erofsPieces } from "./erofs/write.ts";
import { inBatches, writeAtomically } from "./output.ts";
import { encodePackageLists } from "./package-lists.ts";
import type { BuiltImage, RunDefaults } from "./types.ts";

export interface Blueprint {
  root: Folder;
  manifest: Manifest;
  run: RunDefaults;
  /** The digest of the container image that an engine made for it. */
  inputDigest?: string;
  /** Whose packages its files may belong to: this machine's, or those of a container image's whole root. */
  packagesFrom?: "machine" | Folder;
  /** The files that are to be stored compressed. */
  compressed?: Map<Node, Compressed>;
}

function* concatenate(...parts: Iterable<Uint8Array>[]): Generator<Uint8Array> {
  for (const part of parts) yield* part;
}

export async function writeImage(
  { root, manifest, run, packagesFrom, compressed }: Blueprint,
  path: string,
  signal: AbortSignal,
): Promise<BuiltImage> {
  const { variant } = manifest;
  const layout = layOut(root, compressed);
  const lists = await encodePackageLists(root, variant, packagesFrom);
  const payloadHead = encodePayloadHead(manifest, layout.bytes, lists);
  const kernel = await kernelHead(variant, payloadHead.length + layout.bytes);
  const bytes = kernel.length + payloadHead.length + layout.bytes;
  if (bytes > MAX_IMAGE_BYTES) {
    throw new UnikilnError(
      "too_large",
      `The image would be ${sizeText(bytes)}, over the limit of 1.5 GiB. Leave some files out, or start from a smaller base.`,
    );
  }
  return {
    path,
    sha256: await writeAtomically(
      path,
      inBatches(concatenate([kernel, payloadHead], erofsPieces(layout))),
      signal,
    ),
    bytes,
    kernelVersion: await kernelVersion(variant),
    variant,
    kernelBytes: kernel.length,
    rootBytes: layout.bytes,
    command: manifest.args,
    contents: partsOf(root),
    cached: false,
    manifest,
    run,
  };
}
