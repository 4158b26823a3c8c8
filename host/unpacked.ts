/**
 * Runs a tool over a copy of an image's files. The image may be anyone's, so both the unpacking and the tool are
 * confined as a hypervisor is: they have no network, and see nobody's data.
 */
import type { FileHandle } from "node:fs/promises";
import type { ImageLayout } from "../core/image.ts";
import { type Command, FIRST_EXTRA_FD, type Finished, type RunOptions, runChild } from "./child.ts";
import { Namespace } from "./namespace.ts";
import { confine, descriptorPath, SANDBOX_ENV, sharePart } from "./sandbox.ts";
import { requireTool } from "./tools.ts";

/** Where the tool finds the files. It may change them. */
export const UNPACKED_ROOT = "/dev/shm/root";

/** The path by which the tool opens `files[index]`. */
export function givenFile(index: number): string {
  return descriptorPath(FIRST_EXTRA_FD + 1 + index);
}

// Arguments: fsck.erofs, unshare, then the tool. The capabilities kept are those of the new user namespace.
const UNPACK = `
"$1" --extract=${UNPACKED_ROOT} --preserve-perms ${descriptorPath(FIRST_EXTRA_FD)} </dev/null >&2
unshare=$2; shift 2
exec "$unshare" --user --map-current-user --keep-caps --mount "$@"`;

export async function runOnUnpacked(
  image: { file: FileHandle; root: ImageLayout["root"] },
  tool: Command,
  files: FileHandle[],
  options: Pick<RunOptions, "input" | "signal" | "timeoutMs">,
): Promise<Finished> {
  const command = [
    "/bin/sh",
    "-ec",
    UNPACK,
    "sh",
    requireTool("fsck.erofs"),
    requireTool("unshare"),
    ...tool,
  ];
  const namespace = await Namespace.create();
  let root: FileHandle | undefined;
  try {
    root = await sharePart(image.file, image.root);
    return await runChild(namespace.enter(confine(command, { devices: [], keep: "", ordinary: true })), {
      ...options,
      env: SANDBOX_ENV,
      extra: [root, ...files].map(({ fd }) => fd),
    });
  } finally {
    await Promise.all([root?.close(), namespace.close()]);
  }
}
