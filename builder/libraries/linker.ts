// Finds interpreters and libraries as Linux and ld.so(8) would, without running anything. Each place is tried
// in the image first, then among what this machine supplies.

import { realpathSync } from "node:fs";
import { posix } from "node:path";
import type { Environment } from "../../core/config.ts";
import { readText } from "../content.ts";
import { type Folder, isFile, lookUp, type Node, newFile, pathOf, place, resolve } from "../tree.ts";
import { encodeLoaderCache } from "./loader-cache.ts";
import { type Needs, readNeeds, readShebang } from "./needs.ts";
import { mirror, offered, type Supply, SYSTEM_FOLDERS } from "./supply.ts";

const MUSL_PATH_FILE = "/etc/ld-musl-x86_64.path";
const MUSL_FOLDERS = ["/lib", "/usr/local/lib", "/usr/lib"];
/** musl's loader is all of these itself. */
const MUSL_OWN = /^(lib(c|pthread|rt|m|dl|util|xnet)\.|ld-musl-)/;
/** glibc opens these by itself: to unwind a thread, and (before 2.34) to look names up. */
const GLIBC_HELPERS = ["libgcc_s.so.1", "libnss_files.so.2", "libnss_dns.so.2"];
const MAX_NESTED_SCRIPTS = 4;
const ORIGIN = /\$(ORIGIN\b|\{ORIGIN\})/g;

/** A path in the image, and the path on this machine that stands for it. */
interface Place {
  guest: string;
  host: string;
}

interface Loaded extends Place {
  node: Node;
  needs: Needs;
  /** The RPATH folders of what loaded it. */
  inherited: Place[];
}

export interface Missing {
  name: string;
  neededBy: string;
}

export class Linker {
  /** Every ELF file that has been linked. */
  readonly linked = new Set<Node>();
  /** The paths by which interpreters and libraries were found. */
  readonly paths = new Set<string>();
  usesGlibc = false;
  private usesMusl = false;
  private readonly root: Folder;
  private readonly supply: Supply;
  private readonly env: Environment;
  private readonly workdir: string;
  private readonly configured: string[];
  private readonly cached = new Map<string, string>();

  constructor(root: Folder, supply: Supply, { env, workdir }: { env: Environment; workdir: string }) {
    this.root = root;
    this.supply = supply;
    this.env = env;
    this.workdir = workdir;
    const own = [...(resolve(root, "/etc/ld.so.conf.d").node?.entries?.keys() ?? [])].sort();
    const lines = ["/etc/ld.so.conf", ...own.map((name) => `/etc/ld.so.conf.d/${name}`)].flatMap((path) =>
      readText(root, path).split("\n"),
    );
    const listed = lines.map((line) => line.replace(/#.*/, "").trim()).filter((line) => line.startsWith("/"));
    this.configured = [...listed, ...supply.configuredFolders()];
  }

  /** Adds all that the program, script or library at `path` needs, and returns what could not be found. */
  async link(path: string, depth = 0): Promise<Missing[]> {
    const { node, names } = resolve(this.root, path);
    if (!isFile(node)) return [];
    this.paths.add(path);
    const shebang = readShebang(node);
    if (shebang) return depth < MAX_NESTED_SCRIPTS ? this.linkScript(path, shebang, depth) : [];
    const needs = await readNeeds(node);
    if (!needs) return [];
    const guest = pathOf(names);
    const host =
      "path" in node.content && node.content.offset === undefined ? realpathSync(node.content.path) : guest;
    return this.linkElf({ guest, host, node, needs, inherited: [] });
  }

  /** Call this last. */
  async finish(): Promise<void> {
    if (!this.usesGlibc) return;
    for (const name of GLIBC_HELPERS) {
      const helper = await this.find(name, this.places(SYSTEM_FOLDERS));
      if (helper) await this.link(helper.guest);
    }
    if (!lookUp(this.root, "/etc/ld.so.cache")) {
      place(this.root, "/etc/ld.so.cache", newFile(encodeLoaderCache(this.cached)));
    }
  }

  private async linkScript(
    path: string,
    [interpreter = "", ...words]: string[],
    depth: number,
  ): Promise<Missing[]> {
    const command = interpreter.endsWith("/env") ? words.find((word) => !/^-|=/.test(word)) : undefined;
    const missing: Missing[] = [];
    for (const name of command ? [interpreter, command] : [interpreter]) {
      const folders = name.includes("/") ? [this.workdir] : (this.env.PATH ?? "").split(":");
      const paths = folders.map((folder) => posix.resolve(this.workdir, folder, name));
      const found =
        paths.find((each) => isFile(resolve(this.root, each).node)) ?? paths.find((each) => this.take(each));
      missing.push(
        ...(found ? await this.link(found, depth + 1) : [{ name: name || "an interpreter", neededBy: path }]),
      );
    }
    return missing;
  }

  /** Breadth first, and each name once, as the loader does. */
  private async linkElf(first: Loaded): Promise<Missing[]> {
    const missing: Missing[] = [];
    const { interpreter, libraries } = first.needs;
    const musl = interpreter
      ? interpreter.includes("ld-musl")
      : this.usesMusl && !libraries.includes("libc.so.6");
    const seen = new Set([first.needs.soname]);
    if (interpreter !== undefined) {
      if (!this.take(posix.resolve(this.workdir, interpreter)))
        return [{ name: interpreter, neededBy: first.guest }];
      seen.add(posix.basename(interpreter));
      if (musl) this.take(MUSL_PATH_FILE);
      this.usesMusl ||= musl;
      this.usesGlibc ||= !musl;
    }
    const queue = [first];
    for (const file of queue) {
      this.linked.add(file.node);
      const { folders, inherited } = this.searchPath(file, musl);
      const preloaded = file === first && interpreter ? (this.env.LD_PRELOAD?.match(/[^ :]+/g) ?? []) : [];
      for (const name of [...preloaded, ...file.needs.libraries]) {
        if (seen.has(name) || (musl && MUSL_OWN.test(name))) continue;
        seen.add(name);
        const found = name.includes("/")
          ? await this.find("", this.places([name], file))
          : await this.find(name, folders);
        if (found) queue.push({ ...found, inherited });
        else missing.push({ name, neededBy: file.guest });
        if (
          found &&
          this.configured.concat(SYSTEM_FOLDERS).some((folder) => posix.join(folder, name) === found.guest)
        ) {
          this.cached.set(name, found.guest);
        }
      }
    }
    return missing;
  }

  private searchPath(file: Loaded, musl: boolean): { folders: Place[]; inherited: Place[] } {
    const rpath = this.places(file.needs.runpath.length > 0 ? [] : file.needs.rpath, file);
    const runpath = this.places(file.needs.runpath, file);
    const variable = this.places(this.env.LD_LIBRARY_PATH?.split(/[:;]/) ?? [], file);
    if (musl) {
      const inherited = [...runpath, ...rpath, ...file.inherited];
      const system = readText(this.root, MUSL_PATH_FILE).match(/[^:\n]+/g) ?? MUSL_FOLDERS;
      return { folders: [...variable, ...inherited, ...this.places(system)], inherited };
    }
    const inherited = [...rpath, ...file.inherited];
    const system = this.places([...this.configured, ...SYSTEM_FOLDERS]);
    return {
      folders: [...(runpath.length > 0 ? [] : inherited), ...variable, ...runpath, ...system],
      inherited,
    };
  }

  private places(folders: string[], origin?: Place): Place[] {
    const expand = (folder: string, from = "/"): string =>
      folder.replace(ORIGIN, () => posix.dirname(from)).replace(/\$(LIB\b|\{LIB\})/g, "lib/x86_64-linux-gnu");
    return folders.map((folder) => ({
      guest: posix.resolve(this.workdir, expand(folder, origin?.guest)),
      host: posix.resolve(expand(folder, origin?.host)),
    }));
  }

  /** A file for another processor is passed over, as by the loader. */
  private async find(name: string, folders: Place[]): Promise<Omit<Loaded, "inherited"> | undefined> {
    if (Buffer.byteLength(name) > 255) return undefined;
    for (const folder of folders) {
      const [guest, host] = [posix.join(folder.guest, name), posix.join(folder.host, name)];
      const own = resolve(this.root, guest).node;
      const node = own ?? offered(this.supply, host);
      const needs = await readNeeds(node);
      if (!node || !needs) continue;
      if (!own && guest === host) mirror(this.root, host, node);
      else if (!own) place(this.root, guest, node);
      this.paths.add(guest);
      return { guest, host, node, needs };
    }
    return undefined;
  }

  /** Whether the image has, or now has, a file at `path`. */
  private take(path: string): boolean {
    this.paths.add(path);
    if (isFile(resolve(this.root, path).node)) return true;
    const node = offered(this.supply, path);
    if (node) mirror(this.root, path, node);
    return node !== undefined;
  }
}
