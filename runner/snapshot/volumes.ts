/**
 * The volumes of a saved guest. Its memory holds what it has read of each, so it may carry on only with the very same
 * bytes: with any others it would corrupt the volume.
 */
import { createHash } from "node:crypto";
import type { FileHandle } from "node:fs/promises";
import { z } from "zod";
import { invalidConfig, UnikilnError } from "../../core/errors.ts";
import { plainPath } from "../../core/volumes.ts";
import type { Rig } from "../boot.ts";
import { withOwner } from "../guest/launch.ts";
import { type Attached, attachVolumes, planMounts, type VolumeMount } from "../volumes/attach.ts";
import { fileOf, isNamed, Volume } from "../volumes/volume.ts";

export const SavedVolume = z.object({
  source: z.string(),
  path: z.string(),
  isReadOnly: z.boolean(),
  /** While this stays the same, the file need not be read. */
  stamp: z.string(),
  sha256: z.string(),
});
export type SavedVolume = z.infer<typeof SavedVolume>;

async function stampOf(file: FileHandle): Promise<string> {
  const { dev, ino, size, ctimeNs } = await file.stat({ bigint: true });
  return [dev, ino, size, ctimeNs].join(":");
}

async function digestOf(file: FileHandle): Promise<string> {
  const [hash, piece] = [createHash("sha256"), Buffer.allocUnsafe(1 << 20)];
  for (let at = 0; ; ) {
    const { bytesRead } = await file.read(piece, 0, piece.length, at);
    if (bytesRead === 0) return hash.digest("hex");
    hash.update(piece.subarray(0, bytesRead));
    at += bytesRead;
  }
}

/** For volumes whose guest has ended. */
export function describeVolumes(attached: Attached[]): Promise<SavedVolume[]> {
  return Promise.all(
    attached.map(async ({ volume: { name, file }, path, isReadOnly }) => ({
      source: isNamed(name) ? name : fileOf(name),
      path,
      isReadOnly,
      stamp: await stampOf(file),
      sha256: await digestOf(file),
    })),
  );
}

/** Readies the rig's volumes once, and keeps them locked for all the guests that `work` boots in turn. */
export function withHeldVolumes<T>(rig: Rig, work: (rig: Rig) => Promise<T>): Promise<T> {
  if (rig.attached) return work(rig);
  return withOwner(async (own) =>
    work({ ...rig, attached: await attachVolumes(rig.volumes, rig.image, own, rig.signal) }),
  );
}

/** A mount that is given may name another file for one of the snapshot's paths, such as a copy. */
function sourcesFor(saved: SavedVolume[], given: VolumeMount[]): SavedVolume[] {
  for (const { source, path, isReadOnly = false } of planMounts(given)) {
    const own = saved.find((it) => it.path === path);
    if (own?.isReadOnly === isReadOnly) continue;
    const had = own ? `it ${own.isReadOnly ? "read-only" : "writable"}` : "no volume there";
    throw invalidConfig(
      `The volume ${source} cannot be mounted like that at ${path}: the snapshot was taken with ${had}. Take one with this volume.`,
    );
  }
  return saved.map((it) => {
    const { source } = given.find(({ path }) => plainPath(path) === it.path) ?? it;
    return typeof source === "string" ? { ...it, source } : it;
  });
}

/** Gives `work` the rig with the snapshot's volumes. Throws, and leaves it untouched, if one is not as it was saved. */
export function withSavedVolumes<T>(
  rig: Rig,
  saved: SavedVolume[],
  given: VolumeMount[],
  work: (rig: Rig) => Promise<T>,
): Promise<T> {
  const volumes = sourcesFor(saved, given);
  return withOwner(async (own) => {
    const attached: Attached[] = [];
    for (const mount of volumes) {
      const { source, path, isReadOnly, stamp, sha256 } = mount;
      const found = own(await Volume.open(source, isReadOnly ? "read" : "write"));
      // A writable volume is still mounted in the saved guest, so its journal must stay as it is.
      const [{ volume } = { volume: found }] = isReadOnly
        ? await attachVolumes([mount], rig.image, own, rig.signal)
        : [];
      if ((await stampOf(volume.file)) !== stamp && (await digestOf(volume.file)) !== sha256) {
        throw new UnikilnError(
          "conflict",
          `The volume ${source} is not as it was when the snapshot was taken, and the guest would damage it. Run the image, or take a new snapshot.`,
        );
      }
      attached.push({ volume, path, isReadOnly });
    }
    return work({ ...rig, volumes, attached });
  });
}
