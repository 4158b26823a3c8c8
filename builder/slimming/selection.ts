// Chooses the files that a slim image keeps. A traced run shows only what one request needs, and programs load
// much else on first use. So each kept file brings the package or component that it is part of, and what it names.

import { posix } from "node:path";
import { setImmediate } from "node:timers/promises";
import { type Folder, isFile, isFolder, isLink, lookUp, type Node, pathOf } from "../../client/files/tree.ts";
import type { Manifest } from "../../core/image.ts";
import { Linker } from "../libraries/linker.ts";
import { readNeeds, readShebang } from "../libraries/needs.ts";
import { nothing } from "../libraries/supply.ts";
import type { Workspace } from "../workspace.ts";
import { addTo, below, find } from "./files.ts";
import {
  componentOf,
  familyOf,
  holdsPackages,
  isAlwaysNeeded,
  isForBuilding,
  isProgram,
  isSystem,
} from "./layout.ts";
import { MENTIONS, mentionsIn } from "./mentions.ts";
import { dependenciesOf, nodePackageOf, packagesFrom } from "./node.ts";
import { isEntryPointList, PythonPackages } from "./python.ts";

const SOURCE = /\.(?:py|[cm]?[jt]sx?|rb|php|p[lm]|lua|sh|ya?ml|toml|ini|cfg|conf|properties)$/;
const LOCK_FILE = /lock[^/]*$/;
const SHELL = /\b(?:ba|da|a|z)?sh$/;
const PAUSE_EVERY_MS = 100;

type Program = Pick<Manifest, "program" | "env" | "workdir">;

const asBytes = (path: string): string => Buffer.from(path).toString("latin1");

class Selection {
  readonly kept = new Set<Node | undefined>();
  private readonly root: Folder;
  private readonly workspace: Workspace;
  private readonly linker: Linker;
  private readonly python = new PythonPackages();
  /** Every kept file, in the order in which each is examined. */
  private readonly files = new Map<string, Node>();
  /** The packages and components to keep whole, in the order in which each is opened. */
  private readonly wholes = new Set<string>();
  private readonly application = new Set<string>();
  /** The system's files by name, and its components by family. */
  private readonly programs = new Map<string, string[]>();
  private readonly libraries = new Map<string, string[]>();
  private readonly components = new Map<string, string[]>();
  private pausedAtMs = performance.now();

  constructor(root: Folder, program: Program, workspace: Workspace) {
    this.root = root;
    this.workspace = workspace;
    this.linker = new Linker(root, nothing, program);
  }

  /** Lets the builder renew its lease, and hear of a cancel. */
  private readonly pause = async (): Promise<void> => {
    if (performance.now() - this.pausedAtMs < PAUSE_EVERY_MS) return;
    await setImmediate();
    this.workspace.throwIfCancelled();
    this.pausedAtMs = performance.now();
  };

  /** Keeps the application's files, and indexes the rest. */
  async survey(workdir: string): Promise<void> {
    const home = `${find(this.root, workdir).path}/`;
    const isOwnHome = componentOf(home) !== undefined;
    const start: string[] = [];
    for (const [path, node] of below(this.root, "", (name) => !holdsPackages(name))) {
      await this.pause();
      const name = posix.basename(path);
      if (isFolder(node)) {
        if (holdsPackages(name) && name !== "node_modules")
          await this.python.index(this.root, path, this.pause);
        if (componentOf(`${path}/`) === path) addTo(this.components, familyOf(path), path);
        continue;
      }
      if (isProgram(path)) addTo(this.programs, name, path);
      if (/^lib.*\.so/.test(name))
        for (const key of new Set([name, name.split(".so")[0] as string])) addTo(this.libraries, key, path);
      const isOwn = (isOwnHome && path.startsWith(home)) || !(isSystem(path) || this.isTool(path));
      if (isOwn && !path.startsWith("/etc/")) this.application.add(path);
      if (isOwn || isAlwaysNeeded(path)) start.push(path);
    }
    for (const path of [...start, ...this.python.plugIns]) this.keep(path);
  }

  /** These stand for programs that are installed, and say nothing of whether the application runs them. */
  private isTool(path: string): boolean {
    if (path.startsWith("/etc/alternatives/")) return true;
    return isProgram(path) && !!find(this.root, `${posix.dirname(path)}/../pyvenv.cfg`).node;
  }

  /** Keeps what `path` leads to, with the package or component that it is part of. */
  keep(path: string): void {
    const { node, links, path: real } = find(this.root, path);
    for (const names of links) this.kept.add(lookUp(this.root, names));
    if (!node) return;
    if (isFile(node)) this.files.set(real, node);
    if (!isFolder(node)) this.kept.add(node);
    const whole =
      nodePackageOf(real) ?? this.python.entryOf(real) ?? componentOf(isFolder(node) ? `${real}/` : real);
    if (whole && !holdsPackages(posix.basename(whole))) this.wholes.add(whole);
  }

  /** Keeps a file, or a folder with all that it holds. A component's packages are judged one by one. */
  async keepAll(path: string, isComponent = false): Promise<void> {
    const { node, path: real } = find(this.root, path);
    this.keep(path);
    if (!node) return;
    this.kept.add(node);
    const enters = (name: string): boolean => !(isComponent && holdsPackages(name));
    for (const [each, child] of below(node, real.replace(/\/$/, ""), enters)) {
      if (isFolder(child)) this.kept.add(child);
      else if (!(isComponent && isForBuilding(each))) this.keep(each);
      await this.pause();
    }
  }

  /** A traced run used this file. */
  async keepUsed(path: string): Promise<void> {
    const { node, path: real } = find(this.root, path);
    if (!node || isFolder(node) || isEntryPointList(real)) return;
    this.keep(path);
    if (real.startsWith("/etc/") && SOURCE.test(real) && isFile(node)) await this.keepNamedPaths(node);
  }

  /** Adds what the kept files may need, until that adds nothing more. */
  async complete(): Promise<void> {
    // An iterator of a Map or a Set also yields what is added on the way, until it has once come to the end.
    const [files, wholes] = [this.files.entries(), this.wholes.values()];
    let [examined, opened] = [0, 0];
    while (examined < this.files.size || opened < this.wholes.size) {
      for (; opened < this.wholes.size; opened++) {
        const whole = wholes.next().value as string;
        await this.keepAll(whole, componentOf(`${whole}/`) === whole);
        for (const path of this.python.neededWith(whole)) this.keep(path);
      }
      for (; examined < this.files.size; examined++)
        await this.examine(...(files.next().value as [string, Node]));
      for (const path of this.linker.paths) this.keep(asBytes(path));
      this.linker.paths.clear();
    }
  }

  private async examine(path: string, node: Node): Promise<void> {
    await this.pause();
    const isOwn = this.application.has(path);
    const isElf = !!(await readNeeds(node));
    const shebang = isOwn || isProgram(path) ? readShebang(node) : undefined;
    if (isElf || shebang) await this.linker.link(pathOf(path.slice(1).split("/")));
    if (isProgram(path)) for (const each of this.components.get(familyOf(path)) ?? []) this.keep(each);
    if (path.endsWith("/package.json")) for (const each of dependenciesOf(this.root, path)) this.keep(each);

    const isSource = !!shebang || (isOwn && SOURCE.test(path) && !LOCK_FILE.test(posix.basename(path)));
    if (isElf || isSource) await this.keepNamedPaths(node);
    if (isElf || isSource || (path.endsWith(".py") && this.python.entryOf(path)))
      await this.keepNamedLibraries(node);
    if (isSource) await this.keepNamedCode(path, node, shebang ?? []);
  }

  private async keepNamedPaths(node: Node): Promise<void> {
    for (const path of await mentionsIn(node, MENTIONS.systemPath, this.pause)) {
      // The rest of the path may be a format, or the start of the next string in a program.
      for (const each of [path, componentOf(path) ?? path]) this.keep(each);
      await this.pause();
    }
  }

  private async keepNamedLibraries(node: Node): Promise<void> {
    const short = await mentionsIn(node, MENTIONS.shortLibrary, this.pause);
    const names = await mentionsIn(node, MENTIONS.library, this.pause);
    for (const name of [...names, ...[...short].map((each) => `lib${each}`)])
      for (const path of this.libraries.get(name) ?? []) this.keep(path);
  }

  /** The packages that a source file may import, and the programs that it may run. */
  private async keepNamedCode(path: string, node: Node, shebang: string[]): Promise<void> {
    const isShell = path.endsWith(".sh") || shebang.some((word) => SHELL.test(word));
    const nodePackage = packagesFrom(this.root, posix.dirname(path));
    for (const word of await mentionsIn(node, MENTIONS.word, this.pause)) {
      for (const each of this.python.named(word)) this.keep(each);
      if (isShell) for (const each of this.programs.get(word) ?? []) this.keep(each);
      await this.pause();
    }
    for (const name of await mentionsIn(node, MENTIONS.quoted, this.pause)) {
      for (const each of [...nodePackage(name), ...(this.programs.get(name) ?? [])]) this.keep(each);
      await this.pause();
    }
  }

  /** Every other name of what is kept costs nothing, and nor does a link to a folder or out of the image. */
  async keepLinks(): Promise<void> {
    for (const [path, node] of below(this.root, "")) {
      if (!isLink(node)) continue;
      const target = find(this.root, path).node;
      if (!isFile(target) || this.kept.has(target)) this.kept.add(node);
      await this.pause();
    }
  }
}

/** `used` is from a traced run. `listed` is what the user keeps, as byte strings. */
export async function selectFiles(
  root: Folder,
  program: Program,
  { used, listed }: { used: string[]; listed: string[] },
  workspace: Workspace,
): Promise<Set<Node | undefined>> {
  const selection = new Selection(root, program, workspace);
  await selection.survey(asBytes(program.workdir));
  for (const path of [program.program, ...used]) await selection.keepUsed(asBytes(path));
  for (const path of listed) await selection.keepAll(path);
  await selection.complete();
  await selection.keepLinks();
  return selection.kept;
}

/**
 * Folders stay, since they cost little and a program may write to any. But those of a removed package go:
 * Python would import an empty folder as a package that holds nothing.
 */
export function pruned(folder: Folder, kept: Set<Node | undefined>, isAmongPackages = false): Folder {
  const entries = new Map<string, Node>();
  for (const [name, node] of folder.entries) {
    const left = isFolder(node) ? pruned(node, kept, isAmongPackages || holdsPackages(name)) : node;
    if (kept.has(node) || left.entries?.size || (left.entries && !isAmongPackages)) entries.set(name, left);
  }
  return { ...folder, entries };
}
