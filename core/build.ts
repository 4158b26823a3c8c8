/** What a build records about its image. */
import { z } from "zod";
import { Environment } from "./config.ts";
import { KernelVariant } from "./image.ts";

/** A file, a folder with all that it holds, or (with `rest`) what remains of a folder beside the other parts. */
export const Part = z.object({
  path: z.string(),
  bytes: z.int(),
  files: z.int(),
  rest: z.boolean().optional(),
});
export type Part = z.infer<typeof Part>;

export const ImageDetails = z.object({
  /** The start of the SHA-256 of the kernel's loaded bytes, as in a result's `versions.kernel`. */
  kernelVersion: z.string(),
  variant: KernelVariant,
  kernelBytes: z.int(),
  rootBytes: z.int(),
  command: z.array(z.string()),
  /** The root filesystem's files, largest part first. No two parts overlap. */
  contents: z.array(Part).max(64),
  /** What slimming took out. */
  removed: z.array(Part).max(64).optional(),
  cached: z.boolean(),
});
export type ImageDetails = z.infer<typeof ImageDetails>;

/** For the guests that slimming boots. The variables and headers are secrets, and never enter the image. */
export const SlimmingGuests = z.object({
  env: Environment.optional(),
  headers: Environment.optional(),
  maxMemoryMib: z.int().optional(),
});
export type SlimmingGuests = z.infer<typeof SlimmingGuests>;

export function sizeText(bytes: number): string {
  return bytes < 2 ** 20 ? `${Math.ceil(bytes / 1024)} KiB` : `${(bytes / 2 ** 20).toFixed(1)} MiB`;
}

export function partName({ path, rest }: Part): string {
  return rest ? `the rest of ${path}` : path;
}

export function totalOf(parts: Part[], key: "bytes" | "files"): number {
  return parts.reduce((sum, part) => sum + part[key], 0);
}
