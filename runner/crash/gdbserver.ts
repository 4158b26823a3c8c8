/**
 * `run --gdb`: the program starts under this machine's gdbserver, which waits in the guest for a debugger. gdbserver and
 * its libraries come on a read-only volume, so the image is unchanged, and its own C library does not matter.
 */
import { chmod, copyFile, mkdir, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import type { Manifest } from "../../core/image.ts";
import { runChecked } from "../../host/child.ts";
import { requireTool } from "../../host/tools.ts";
import type { VolumeMount } from "../volumes/attach.ts";
import { createVolume } from "../volumes/manage.ts";
import { withVolume } from "../volumes/volume.ts";
import { HOST_LOADER } from "./unwind.ts";

/** In the guest. It lies above the range from which Linux picks ports. */
export const GDBSERVER_PORT = 65234;
const MOUNT = "/.gdbserver";
const VOLUME_MIB = 64;

async function gather(folder: string): Promise<void> {
  const server = requireTool("gdbserver");
  const libraries = (await runChecked([HOST_LOADER, "--list", server])).match(/\/\S+(?= \(0x)/g) ?? [];
  await mkdir(folder);
  await chmod(folder, 0o755);
  for (const path of [server, HOST_LOADER, ...libraries]) {
    await copyFile(path, join(folder, basename(path)));
    await chmod(join(folder, basename(path)), 0o755);
  }
}

export async function withGdbserver<T>(work: (mount: VolumeMount) => Promise<T>): Promise<T> {
  const folder = await mkdtemp(join(tmpdir(), "unikiln-gdb-"));
  const [files, source] = [join(folder, "files"), join(folder, "gdbserver.ext4")];
  try {
    await gather(files);
    await createVolume(source, VOLUME_MIB);
    await withVolume(source, "write", (volume) => volume.tool(["put", `${files}/.`, "/"]));
    return await work({ source, path: MOUNT, isReadOnly: true });
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

/** What a manifest must run in its program's place. */
export function underGdbserver({ program, args }: Pick<Manifest, "program" | "args">): Partial<Manifest> {
  const loader = `${MOUNT}/${basename(HOST_LOADER)}`;
  const server = [`${MOUNT}/gdbserver`, "--once", "--no-startup-with-shell", `0.0.0.0:${GDBSERVER_PORT}`];
  return { program: loader, args: [loader, "--library-path", MOUNT, ...server, program, ...args.slice(1)] };
}
