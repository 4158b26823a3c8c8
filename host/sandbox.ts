/**
 * Confines a program that a guest might break into. It has no capabilities and can gain none, is never the
 * machine's root, and does not see the folders where users and services keep data. It gets its files as
 * open descriptors.
 */
import { createReadStream, existsSync, realpathSync } from "node:fs";
import { type FileHandle, mkdtemp, open, rm, writeFile } from "node:fs/promises";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import type { Command } from "./child.ts";
import { unikilnHome } from "./paths.ts";
import { requireTool } from "./tools.ts";

export const isRoot: boolean = process.getuid?.() === 0;

/** Debian reserves this id and gives it to nobody, unlike 65534, which daemons share. */
export const UNALLOCATED_ID = 65533;

/** Who a confined program is inside its namespace. Without root that is 0, which maps to the user. */
export const sandboxUid: number = isRoot ? UNALLOCATED_ID : 0;

const DATA_FOLDERS = ["/home", "/root", "/tmp", "/var", "/run", "/srv", "/mnt", "/media"];

// Arguments: devices, `--`, folders, `--`, the command. The mounts are private, so the machine's own device
// files keep their owners.
const CONFINE = `
set -e
mount -n -t tmpfs -o mode=755 none /dev/shm
while [ "$1" != -- ]; do
  cp -a "$1" /dev/shm/; chown ${UNALLOCATED_ID} "/dev/shm/\${1##*/}"; mount -n --bind "/dev/shm/\${1##*/}" "$1"
  shift
done
shift
while [ "$1" != -- ]; do [ ! -d "$1" ] || mount -n -t tmpfs -o ro none "$1"; shift; done
shift
exec "$@"`;

// The servers that this is for refuse to be root, and look their user up.
// With a source named, mount does not repeat the old options, whose ids mean nothing in a user namespace.
const FURNISH = `
set -e
chmod 1777 /dev/shm; mount -n -o remount,size=4g none /dev/shm
echo unikiln:x:${UNALLOCATED_ID}:${UNALLOCATED_ID}::/:/bin/false >/dev/shm/.passwd; chmod 444 /dev/shm/.passwd
mount -n --bind /dev/shm/.passwd /etc/passwd
exec "$@"`;

export interface Confinement {
  /** Device files that the program may open, if this user may. */
  devices: string[];
  /** A file that must stay visible: the program itself. */
  keep: string;
  /** Makes it a named user that is not root even in its namespace, who may write in /dev/shm. All that it starts ends with it. */
  ordinary?: boolean;
}

/** The command that runs `command` confined. It must run inside a `Namespace`, with {@link SANDBOX_ENV}. */
export function confine(command: Command, { devices, keep, ordinary }: Confinement): Command {
  const hidden = [...DATA_FOLDERS, homedir(), unikilnHome()]
    .filter(existsSync)
    .map((folder) => realpathSync(folder))
    .filter((folder) => !keep.startsWith(join(folder, "/")));
  const identity = isRoot
    ? [`--reuid=${UNALLOCATED_ID}`, `--regid=${UNALLOCATED_ID}`, "--clear-groups"]
    : ["--securebits=+noroot,+noroot_locked"];
  const ids = isRoot ? [] : [`--map-user=${UNALLOCATED_ID}`, `--map-group=${UNALLOCATED_ID}`, "--keep-caps"];
  const furnished = ["/bin/sh", "-c", FURNISH, "sh", requireTool("unshare"), "--pid", "--fork", ...ids];
  return [
    ...[requireTool("unshare"), "--mount", "--ipc", "--wd=/", "/bin/sh", "-c", CONFINE, "sh"],
    ...(isRoot ? devices.filter(existsSync) : []),
    ...["--", ...new Set(hidden), "--"],
    ...(ordinary ? furnished : []),
    ...[requireTool("setpriv"), "--no-new-privs", "--bounding-set=-all", "--inh-caps=-all", ...identity],
    ...command,
  ];
}

/** This process's own environment may hold keys. */
export const SANDBOX_ENV: NodeJS.ProcessEnv = { PATH: "/usr/sbin:/usr/bin:/sbin:/bin" };

/** The path by which a child opens the file that it was given as `fd`. */
export function descriptorPath(fd: number): string {
  return `/proc/self/fd/${fd}`;
}

/** Opens a file so that a confined program can open it again. One that only its owner may read is copied. */
export async function shareFile(path: string): Promise<FileHandle> {
  const file = await open(path);
  if (!isRoot || (await file.stat()).mode & 0o004) return file;
  await file.close();
  return namelessFile(tmpdir(), createReadStream(path));
}

type Bytes = Parameters<typeof writeFile>[1];

/** Holds bytes, which may be secret, in a file that has no name and is never on a disk. */
export function shareBytes(bytes: Bytes): Promise<FileHandle> {
  return namelessFile("/dev/shm", bytes);
}

/** A nameless copy of a file. A confined program may write to it. */
export async function shareCopy(content: Bytes): Promise<FileHandle> {
  const file = await namelessFile(tmpdir(), content);
  await file.chmod(0o666);
  return file;
}

/** The same for a part of one, which is not empty. */
export function sharePart(file: FileHandle, part: { offset: number; bytes: number }): Promise<FileHandle> {
  const range = { start: part.offset, end: part.offset + part.bytes - 1 };
  return shareCopy(createReadStream(descriptorPath(file.fd), range));
}

async function namelessFile(parent: string, content: Bytes): Promise<FileHandle> {
  const folder = await mkdtemp(join(parent, "unikiln-"));
  const file = await open(join(folder, "file"), "wx+").finally(() => rm(folder, { recursive: true }));
  try {
    await writeFile(file, content);
    await file.chmod(0o444);
    return file;
  } catch (error) {
    await file.close();
    throw error;
  }
}
