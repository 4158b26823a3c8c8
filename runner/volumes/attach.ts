/** The volumes of one boot: each is locked, checked and seeded before the guest starts, whatever its target. */
import { createHash, randomUUID } from "node:crypto";
import { mkdir, open, realpath, rm } from "node:fs/promises";
import { basename, extname, join } from "node:path";
import { UnikilnError } from "../../core/errors.ts";
import { DEFAULT_VOLUME_MIB, MAX_VOLUMES, plainPath } from "../../core/volumes.ts";
import { cacheHome } from "../../host/environment.ts";
import type { Own } from "../hypervisors/hypervisor.ts";
import type { Image } from "../image.ts";
import { copyInto, createVolume, format } from "./manage.ts";
import { fileOf, isNamed, Volume, withVolume } from "./volume.ts";

export interface VolumeMount {
  /** A volume's name or file. With a size instead, each boot gets a new one, which is gone afterwards. */
  source: string | { sizeMib: number };
  path: string;
  isReadOnly?: boolean;
}

export interface Attached {
  volume: Volume;
  path: string;
  isReadOnly: boolean;
}

/** The name of the volume that a path of an image gets by default. It stays the same when the image is rebuilt. */
export async function defaultVolumeName(image: string, path: string): Promise<string> {
  const digest = createHash("sha256")
    .update(`${await realpath(image)}\0${path}`)
    .digest("hex");
  const words = `${basename(image, extname(image))} ${path}`.match(/[A-Za-z0-9]+/g) ?? [];
  return [...words.join("-").slice(0, 64).split("-").filter(Boolean), digest.slice(0, 8)].join("-");
}

/** Gives the mounts in the order in which to make them: each after those that hold it. Throws if they clash. */
export function planMounts(mounts: VolumeMount[]): VolumeMount[] {
  const refuse = (message: string): never => {
    throw new UnikilnError("invalid_config", message);
  };
  if (mounts.length > MAX_VOLUMES)
    refuse(`A guest can have ${MAX_VOLUMES} volumes, and this one would have ${mounts.length}.`);
  const planned = mounts.map((mount) => ({ ...mount, path: plainPath(mount.path) }));
  const isSame = ({ source: one }: VolumeMount, { source: other }: VolumeMount): boolean =>
    typeof one === "string" && typeof other === "string" && fileOf(one) === fileOf(other);
  for (const [index, mount] of planned.entries()) {
    const earlier = planned.slice(0, index);
    if (earlier.some(({ path }) => path === mount.path))
      refuse(`Two volumes are to be at ${mount.path}. Keep one.`);
    if (earlier.some((it) => isSame(it, mount)))
      refuse(`The volume ${mount.source} is given twice. Mount it once.`);
  }
  return planned.sort((a, b) => a.path.length - b.path.length);
}

/** A file with no name. It is on a disk, as the folder for temporary files may not be. */
async function scratchVolume(name: string, own: Own): Promise<Volume> {
  await mkdir(cacheHome(), { recursive: true });
  const path = join(cacheHome(), `volume-${randomUUID()}`);
  const volume = own(new Volume(name, await open(path, "wx+", 0o600)));
  await rm(path);
  return volume;
}

async function openSource({ source, path, isReadOnly }: VolumeMount, own: Own): Promise<Volume> {
  if (typeof source !== "string") {
    const fresh = await scratchVolume(`at ${path}`, own);
    await format(fresh, source.sizeMib, "");
    return fresh;
  }
  const volume = own(await Volume.open(source, isReadOnly ? "read" : "write"));
  if ((await volume.check()) || !isReadOnly) return volume;
  // Linux cannot replay a journal without writing, so the guest gets a copy that has been replayed.
  const copy = await scratchVolume(source, own);
  await copyInto(copy, volume);
  await copy.tool(["recover"]);
  return new Volume(source, own(await open(`/proc/self/fd/${copy.file.fd}`)));
}

/** `mounts` come from {@link planMounts}. A name is created on first use. */
export async function attachVolumes(
  mounts: VolumeMount[],
  image: Image,
  own: Own,
  signal?: AbortSignal,
): Promise<Attached[]> {
  const { uid, gid } = image.manifest;
  const attached: Attached[] = [];
  for (const mount of mounts) {
    const { source, path, isReadOnly = false } = mount;
    const seed = (volume: Volume): Promise<string> =>
      volume.tool(["seed", `${uid}`, `${gid}`, image.file, `${image.root.offset}`, path], signal);
    const isNew =
      typeof source === "string" && isNamed(source) && (await createVolume(source, DEFAULT_VOLUME_MIB));
    if (isNew && isReadOnly) await withVolume(source, "write", seed);
    const volume = await openSource(mount, own);
    if (!isReadOnly) await seed(volume);
    attached.push({ volume, path, isReadOnly });
  }
  return attached;
}
