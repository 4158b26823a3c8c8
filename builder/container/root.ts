// Makes a container image's files into a root filesystem, adding what a container's runtime would.

import { readText } from "../../client/files/content.ts";
import { type Folder, lookUp, makeFolder, type Node, newFolder, resolve } from "../../client/files/tree.ts";
import type { BuildSettings } from "../../core/config.ts";
import { UnikilnError } from "../../core/errors.ts";
import { checkProgram } from "../inputs/program.ts";
import { indexExtras } from "../libraries/extras.ts";
import { describeMissing } from "../libraries/index.ts";
import { Linker } from "../libraries/linker.ts";
import { nothing } from "../libraries/supply.ts";
import { nameServiceFiles } from "../name-service.ts";
import { type Assembled, addFile, MOUNT_POINTS } from "../root.ts";
import type { ExtraFile } from "../types.ts";
import { findUser } from "../users.ts";
import type { Workspace } from "../workspace.ts";
import { findCommand } from "./command.ts";

/** Makes the command runnable however it was saved, and checks that the image has what it needs. */
async function prepareProgram(
  root: Folder,
  path: string,
  extras: string[],
  settings: BuildSettings,
  { log }: Workspace,
): Promise<void> {
  const node = resolve(root, path).node as Node;
  const content = await checkProgram(node, path);
  if (content !== node.content)
    log(`${path} had Windows line ends or a byte-order mark, which have been removed.`);
  if (!(node.mode & 0o111)) log(`${path} was not executable, and has been made so.`);
  Object.assign(node, { content, mode: node.mode & 0o111 ? node.mode : node.mode | 0o111 });

  // ldconfig may have been given folders that no file lists.
  const cached = readText(root, "/etc/ld.so.cache");
  const linker = new Linker(root, nothing, settings, await indexExtras(root, extras));
  const missing = (await linker.link(path)).filter(
    ({ name }) => !cached.includes(`\0${name}\0`) && !cached.includes(`/${name}\0`),
  );
  if (missing.length > 0) {
    throw new UnikilnError(
      "unsupported_input",
      `${describeMissing(missing)}, which the image lacks. ${nothing.remedy}.`,
    );
  }
}

export async function completeContainer(
  root: Folder,
  files: ExtraFile[],
  settings: BuildSettings,
  workspace: Workspace,
): Promise<Assembled> {
  for (const path of MOUNT_POINTS) root.entries.set(path.slice(1), newFolder());
  if (!lookUp(root, "/tmp")) makeFolder(root, "/tmp", 0o1777);
  // What the image has here describes the machine that built it.
  for (const [path, node] of nameServiceFiles()) {
    makeFolder(root, "/etc").entries.set(path.slice("/etc/".length), node);
  }
  const extras = files.map((file) => addFile(root, file, nothing, workspace));
  makeFolder(root, settings.workdir);
  const command = findCommand(root, settings);
  await prepareProgram(root, command.path, extras, settings, workspace);
  return { root, ...command, user: findUser(root, settings.user) };
}
