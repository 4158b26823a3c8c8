// Assembles an image's root filesystem: the user's files, the program, then whatever is still missing.

import { basename, posix } from "node:path";
import { UnikilnError } from "../core/errors.ts";
import type { Program } from "./inputs/index.ts";
import { fileIdentity, scan } from "./scan.ts";
import { type Folder, isFolder, lookUp, makeFolder, newFile, newFolder, place } from "./tree.ts";
import type { ExtraFile } from "./types.ts";

/** The kernel supplies these, and would hide anything put there. */
const MOUNT_POINTS = ["/dev", "/proc", "/sys"];

const DEFAULT_FILES = {
  "/etc/passwd":
    "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/nonexistent:/usr/sbin/nologin\n",
  "/etc/group": "root:x:0:\nnogroup:x:65534:\n",
  "/etc/hosts": "127.0.0.1\tlocalhost\n::1\tlocalhost\n",
};

export interface RootRequest {
  program: Program;
  files: ExtraFile[];
  workdir: string;
  /** An earlier image at this path is left out of any folder that holds it. */
  output: string;
}

export function guestPathOf(program: Program): string {
  return `/app/${program.name}`;
}

function addFile(root: Folder, { host, guest }: ExtraFile, output: string): void {
  if (!guest.startsWith("/") || guest.includes("\0")) {
    throw new UnikilnError("invalid_config", `${guest} is not an absolute path. Start it with "/".`);
  }
  const node = scan(host, fileIdentity(output));
  const path = posix.join(guest, guest.endsWith("/") && !isFolder(node) ? basename(host) : "");
  const hiddenBy = MOUNT_POINTS.find((folder) => path.startsWith(`${folder}/`) || path === folder);
  if (hiddenBy) {
    throw new UnikilnError(
      "invalid_config",
      `The kernel supplies ${hiddenBy}, so ${host} cannot go there. Choose another path.`,
    );
  }
  place(root, path, node);
}

/** The program gets a fixed mode and time, so that it makes the same image whether uploaded or local. */
function addProgram(root: Folder, program: Program): void {
  const path = guestPathOf(program);
  const taken = lookUp(root, path);
  const source = taken?.content && "path" in taken.content ? fileIdentity(taken.content.path) : undefined;
  if (taken && source !== fileIdentity(program.path)) {
    throw new UnikilnError(
      "invalid_config",
      `${path} is the program's own path in the image. Put the extra file elsewhere.`,
    );
  }
  place(root, path, newFile({ path: Buffer.from(program.path), bytes: program.bytes }, 0o755));
}

export function assembleRoot({ program, files, workdir, output }: RootRequest): Folder {
  const root = newFolder();
  for (const folder of MOUNT_POINTS) makeFolder(root, folder);
  makeFolder(root, "/tmp", 0o1777);
  for (const file of files) addFile(root, file, output);
  addProgram(root, program);
  for (const [path, text] of Object.entries(DEFAULT_FILES)) {
    if (!lookUp(root, path)) place(root, path, newFile(Buffer.from(text)));
  }
  if (!lookUp(root, "/root")) makeFolder(root, "/root", 0o700);
  makeFolder(root, workdir);
  return root;
}
