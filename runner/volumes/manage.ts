/** Making, listing, resizing and removing volumes. A file gets its name only when it is whole. */
import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { link, mkdir, open, readdir, readFile, realpath, rename, rm } from "node:fs/promises";
import { basename, dirname, extname, join } from "node:path";
import { UnikilnError } from "../../core/errors.ts";
import { type Command, FIRST_EXTRA_FD, runChecked, runChild } from "../../host/child.ts";
import { descriptorPath } from "../../host/sandbox.ts";
import { requireTool } from "../../host/tools.ts";
import { MIB } from "../machine.ts";
import { fileOf, isNamed, NAMED_SUFFIX, Volume, volumesFolder, withVolume } from "./volume.ts";

/** The stored format of docs/volumes.md. It is spelt out, so that the machine's mke2fs.conf does not change it. */
const FEATURES =
  "none,has_journal,ext_attr,resize_inode,dir_index,filetype,extent,64bit,flex_bg,sparse_super,large_file,huge_file,dir_nlink,extra_isize,metadata_csum";
const FORMAT = ["-t", "ext4", "-b", "4096", "-I", "256", "-m", "0", "-O", FEATURES];
/** A new file reads as zeros, so its journal and inode tables need no writing. */
const SPARSE = ["-E", "lazy_journal_init=1,lazy_itable_init=1,nodiscard,root_owner=0:0"];
export const MAX_LABEL_BYTES = 16;

// Offsets in the file.
const MAGIC_AT = 1024 + 0x38;
const LABEL_AT = 1024 + 0x78;
/** The path by which a tool opens the volume that it is given. */
const GIVEN = descriptorPath(FIRST_EXTRA_FD);

export interface VolumeFacts {
  name: string;
  path: string;
  label: string;
  bytes: number;
  /** What its file takes on the host's disk. */
  hostBytes: number;
  inUse: boolean;
}

/** Gives `work` a new, empty file in the folder, and its path. The name is gone afterwards, unless `work` moved it. */
async function withPartial<T>(
  folder: string,
  name: string,
  work: (volume: Volume, path: string) => Promise<T>,
): Promise<T> {
  const path = join(folder, `.unikiln-${randomUUID()}.partial`);
  const file = await open(path, "wx+").catch(({ code }: NodeJS.ErrnoException) => {
    const cause = code === "ENOENT" ? "does not exist" : `cannot be written to (${code})`;
    throw new UnikilnError("invalid_config", `The folder ${folder} ${cause}.`);
  });
  try {
    return await work(new Volume(name, file), path);
  } finally {
    await file.close();
    await rm(path, { force: true });
  }
}

export async function format(volume: Volume, sizeMib: number, label: string): Promise<void> {
  await volume.file.truncate(sizeMib * MIB);
  const command = [requireTool("mke2fs"), "-q", "-F", ...FORMAT, ...SPARSE, "-L", label, GIVEN];
  await runChecked(command, { extra: [volume.file.fd] });
  await volume.tool(["recover"]);
}

/** A copy that keeps holes, and shares blocks where the host's filesystem can. */
export async function copyInto(copy: Volume, original: Volume, ...flags: string[]): Promise<void> {
  const command = ["cp", "--reflink=auto", ...flags, descriptorPath(FIRST_EXTRA_FD + 1), GIVEN];
  const { exitCode, stderr } = await runChild(command, { extra: [copy.file.fd, original.file.fd] });
  if (exitCode === 0) return;
  throw new UnikilnError("out_of_space", `The volume ${original.name} cannot be copied: ${stderr.trim()}`);
}

async function syncFolder(path: string): Promise<void> {
  const folder = await open(path);
  await folder.sync().finally(() => folder.close());
}

function defaultLabel(name: string): string {
  const stem = isNamed(name) ? name : basename(name, extname(name));
  return stem.replace(/[^\w.-]/g, "_").slice(0, MAX_LABEL_BYTES);
}

/** Gives false, and changes nothing, if something has that name already. */
export async function createVolume(
  name: string,
  sizeMib: number,
  label = defaultLabel(name),
): Promise<boolean> {
  const path = fileOf(name);
  if (existsSync(path)) return false;
  if (isNamed(name)) await mkdir(volumesFolder(), { recursive: true, mode: 0o700 });
  return withPartial(dirname(path), name, async (volume, partial) => {
    await format(volume, sizeMib, label);
    try {
      await link(partial, path);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === "EEXIST") return false;
      // Not every filesystem has hard links.
      await rename(partial, path);
    }
    await syncFolder(dirname(path));
    return true;
  });
}

async function readAt({ file }: Volume, position: number, length: number): Promise<Buffer> {
  return (await file.read(Buffer.alloc(length), 0, length, position)).buffer;
}

async function factsOf(name: string): Promise<VolumeFacts> {
  const volume = await Volume.openUnlocked(name, "read");
  try {
    const { size, blocks, ino } = await volume.file.stat();
    const [label = ""] = (await readAt(volume, LABEL_AT, MAX_LABEL_BYTES)).toString().split("\0");
    // To try the lock would keep a guest from starting at that moment.
    const inUse = new RegExp(`^\\d+: FLOCK .*:${ino} `, "m").test(await readFile("/proc/locks", "utf8"));
    return { name, path: fileOf(name), label, bytes: size, hostBytes: blocks * 512, inUse };
  } finally {
    await volume.close();
  }
}

/** Those that have names. */
export async function listVolumes(): Promise<VolumeFacts[]> {
  const files = existsSync(volumesFolder()) ? await readdir(volumesFolder()) : [];
  const names = files
    .filter((file) => file.endsWith(NAMED_SUFFIX))
    .map((file) => basename(file, NAMED_SUFFIX));
  return Promise.all(names.sort().map(factsOf));
}

export function removeVolume(name: string): Promise<void> {
  return withVolume(name, "write", async (volume) => {
    if (!isNamed(name) && (await readAt(volume, MAGIC_AT, 2)).readUInt16LE() !== 0xef53)
      throw new UnikilnError("invalid_config", `${name} is not a volume, so it was not removed.`);
    await rm(fileOf(name));
  });
}

/** resize2fs does not survive an interruption, so it works on a copy, which then takes the volume's place. */
export function resizeVolume(name: string, sizeMib: number, signal?: AbortSignal): Promise<void> {
  return withVolume(name, "write", async (original) => {
    await original.check();
    const path = await realpath(fileOf(name));
    await withPartial(dirname(path), name, async (copy, partial) => {
      const run = async (command: Command, worstStatus: number, failure: string): Promise<void> => {
        const { exitCode, stdout, stderr } = await runChild(command, { extra: [copy.file.fd], signal });
        if (exitCode !== null && exitCode <= worstStatus) return;
        const said = `${stdout}\n${stderr}`
          .replaceAll(GIVEN, name)
          .replace(/^resize2fs \d.*$/m, "")
          .trim();
        throw new UnikilnError("invalid_config", `The volume ${name} ${failure}, and is unchanged: ${said}`);
      };
      await copyInto(copy, original, "--preserve=mode,ownership");
      // If it had to finish a truncation, e2fsck 1.47.0 would drop that file's extended attributes.
      await copy.tool(["recover"], signal);
      await run([requireTool("e2fsck"), "-f", "-p", GIVEN], 1, "is damaged");
      await run([requireTool("resize2fs"), GIVEN, `${sizeMib}M`], 0, `cannot be made ${sizeMib} MiB`);
      await copy.file.truncate(sizeMib * MIB);
      await copy.tool(["recover"], signal);
      await rename(partial, path);
      await syncFolder(dirname(path));
    });
  });
}
