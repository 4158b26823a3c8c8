// `build --compress`: the same program in a smaller image.

import { stat } from "node:fs/promises";
import { sizeText } from "../core/build.ts";
import type { BuildSettings } from "../core/config.ts";
import { type KernelVariant, MAX_IMAGE_BYTES } from "../core/image.ts";
import { kernelPath } from "../host/paths.ts";
import { requireBuilt } from "../host/tools.ts";
import { dropDebugSections } from "./debug-sections.ts";
import { compressTree } from "./erofs/compress.ts";
import { layOut } from "./erofs/layout.ts";
import type { Blueprint } from "./image.ts";
import type { Workspace } from "./workspace.ts";

async function kernelBytes(variant: KernelVariant): Promise<number> {
  return (await stat(requireBuilt(kernelPath(variant), "The kernel"))).size;
}

/** Gives the blueprint as it is, unless the settings ask for compression. */
export async function compressed(
  blueprint: Blueprint,
  settings: BuildSettings,
  workspace: Workspace,
): Promise<Blueprint> {
  const { root, manifest } = blueprint;
  if (!settings.compress || manifest.variant === "router") return blueprint;
  const dropped = await dropDebugSections(root, workspace);
  if (dropped > 0) workspace.log(`Dropped ${sizeText(dropped)} of debugging sections.`);
  const uncompressed = (why: string): Blueprint => {
    workspace.log(`The files are not compressed: the minimal kernel cannot decompress them, and ${why}.`);
    return blueprint;
  };
  const isMinimal = manifest.variant === "minimal";
  if (isMinimal && settings.network === false) return uncompressed("only that one has no network");

  const before = layOut(root).bytes;
  // A guest may need it all in memory, so it is refused as it would be uncompressed.
  if (before > MAX_IMAGE_BYTES) return blueprint;
  const files = await compressTree(root, workspace);
  const after = layOut(root, files).bytes;
  if (isMinimal && before - after <= (await kernelBytes("network")) - (await kernelBytes("minimal")))
    return uncompressed("a larger one would cost more than they would save");
  workspace.log(`Compressed ${sizeText(before)} of files to ${sizeText(after)}.`);
  const variant = isMinimal ? "network" : manifest.variant;
  return { ...blueprint, compressed: files, manifest: { ...manifest, variant, unpackedBytes: before } };
}
