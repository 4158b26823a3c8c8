// Assembles an image's root filesystem: the user's files, the program, then whatever is still missing.

import { basename, posix, resolve as resolveOnHost } from "node:path";
import { fileIdentity, scan } from "../client/files/scan.ts";
import {
  type Folder,
  isFolder,
  lookUp,
  makeFolder,
  newFile,
  newFolder,
  place,
  resolve,
} from "../client/files/tree.ts";
import type { BuildSettings } from "../core/config.ts";
import { UnikilnError } from "../core/errors.ts";
import { MAX_PATH_BYTES } from "../core/text-limits.ts";
import { packageRoot } from "../host/paths.ts";
import type { Program } from "./inputs/index.ts";
import { addLibraries, complete } from "./libraries/index.ts";
import { mirror, type Supply, wholeMachine } from "./libraries/supply.ts";
import { nameServiceFiles } from "./name-service.ts";
import type { ExtraFile } from "./types.ts";
import { addUserTables, findUser, type User } from "./users.ts";
import type { Workspace } from "./workspace.ts";

/** The kernel supplies these, and would hide anything put there. */
export const MOUNT_POINTS = ["/dev", "/proc", "/sys"];
/** An installed program looks for its files from where it lies. */
const INSTALLED = /^\/(usr|bin|sbin|opt)\//;

export interface RootRequest {
  program: Program;
  files: ExtraFile[];
  settings: BuildSettings;
  supply: Supply;
  /** A catalog entry's own files and settings, where the rest are an untrusted user's. */
  entry?: { files: ExtraFile[]; settings: BuildSettings };
  workspace: Workspace;
}

export interface Assembled {
  root: Folder;
  path: string;
  /** The whole argument vector. */
  args: string[];
  user: User;
}

function checkGuestPath(path: string, what: string): void {
  const hiddenBy = MOUNT_POINTS.find((folder) => path.startsWith(`${folder}/`) || path === folder);
  if (hiddenBy) {
    throw new UnikilnError(
      "invalid_config",
      `The kernel supplies ${hiddenBy}, so ${what} cannot go there. Choose another path.`,
    );
  }
}

/** Returns its path in the image. */
export function addFile(root: Folder, file: ExtraFile, supply: Supply, { output }: Workspace): string {
  const { host, guest } = file;
  if (!guest.startsWith("/") || guest.includes("\0")) {
    throw new UnikilnError("invalid_config", `${guest} is not an absolute path. Start it with "/".`);
  }
  if (Buffer.byteLength(guest) > MAX_PATH_BYTES) {
    throw new UnikilnError(
      "invalid_config",
      `The path for ${host} is over ${MAX_PATH_BYTES} bytes. Shorten it.`,
    );
  }
  const node = file.node ?? scan(host, fileIdentity(output));
  const path = posix.join(guest, guest.endsWith("/") && !isFolder(node) ? basename(host) : "");
  checkGuestPath(path, host);
  if (!file.node && resolveOnHost(host) === posix.resolve(path) && supply.offers(path))
    mirror(root, path, node);
  else place(root, path, node);
  return path;
}

/** The program gets a fixed mode and time, so that it makes the same image whether uploaded or local. */
function addProgram(root: Folder, { program, settings, supply }: RootRequest): string {
  const own = program.path ? resolveOnHost(program.path) : "";
  const installed = INSTALLED.test(own) && !own.startsWith(`${packageRoot}/`) && supply.offers(own);
  const path = posix.normalize(settings.programPath ?? (installed ? own : `/app/${program.name}`));
  checkGuestPath(path, program.name);
  const taken = resolve(root, path).node;
  const source = taken?.content && "path" in taken.content ? fileIdentity(taken.content.path) : undefined;
  if (taken && taken.content !== program.content && (!own || source !== fileIdentity(own))) {
    throw new UnikilnError(
      "invalid_config",
      `${path} is the program's own path in the image. Put the extra file elsewhere.`,
    );
  }
  const node = newFile(program.content, 0o755);
  if (path === own && supply.offers(own)) mirror(root, path, node);
  else place(root, path, node);
  return path;
}

/**
 * A catalog entry is the operator's own, so it may take any library of this machine. It takes them before any of
 * the user's files or variables are there to steer the search. Returns the paths of the entry's extra files.
 */
async function addEntry(root: Folder, request: RootRequest): Promise<string[]> {
  const { entry, workspace } = request;
  if (!entry) return [];
  const supply = wholeMachine;
  const extras = entry.files.map((file) => addFile(root, file, supply, workspace));
  const program = addProgram(root, request);
  // What is missing now is missing later too, and is logged then.
  await addLibraries({ root, program, extras, settings: entry.settings, supply, log: () => {} });
  return extras;
}

export async function assembleRoot(request: RootRequest): Promise<Assembled> {
  const { files, settings, supply, workspace } = request;
  const root = newFolder();
  for (const folder of MOUNT_POINTS) makeFolder(root, folder);
  makeFolder(root, "/tmp", 0o1777);
  const extras = await addEntry(root, request);
  for (const file of files) extras.push(addFile(root, file, supply, workspace));
  const path = addProgram(root, request);
  await complete({ root, program: path, extras, settings, supply, log: workspace.log });

  addUserTables(root, settings.user);
  for (const [name, node] of nameServiceFiles()) if (!lookUp(root, name)) place(root, name, node);
  if (!lookUp(root, "/root")) makeFolder(root, "/root", 0o700);
  const user = findUser(root, settings.user);
  const owner = resolve(root, settings.workdir).node ? {} : { uid: user.uid, gid: user.gid };
  Object.assign(makeFolder(root, settings.workdir), owner);
  return { root, path, args: [path, ...settings.args], user };
}
