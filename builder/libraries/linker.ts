// Finds interpreters and libraries as Linux and ld.so(8) would, without running anything. Each place is tried
// in the image first, then among what this machine supplies.

import { realpathSync } from "node:fs";
import { posix } from "node:path";
import { setImmediate } from "node:timers/promises";
import {
  type Folder,
  isFile,
  lookUp,
  type Node,
  newFile,
  pathOf,
  place,
  resolve,
} from "../../client/files/tree.ts";
import type { Environment } from "../../core/config.ts";
import { UnikilnError } from "../../core/errors.ts";
import { type Extra, type Extras, linkInterpreter, linkTo, NO_EXTRAS } from "./extras.ts";
import { encodeLoaderCache } from "./loader-cache.ts";
import { type Needs, readNeeds, readShebang } from "./needs.ts";
import { glibcFolders, limitFolders, MUSL_PATH_FILE, muslFolders } from "./search-path.ts";
import { mirror, offered, type Supply, SYSTEM_FOLDERS } from "./supply.ts";

/** musl's loader is all of these itself. */
const MUSL_OWN = /^(lib(c|pthread|rt|m|dl|util|xnet)\.|ld-musl-)/;
/** glibc opens these by itself: to unwind a thread, and (before 2.34) to look names up. */
const GLIBC_HELPERS = ["libgcc_s.so.1", "libnss_files.so.2", "libnss_dns.so.2"];
const MAX_NESTED_SCRIPTS = 4;
/** Each is one name tried in one folder. A large program takes a few thousand. */
const MAX_SEARCHES = 1_000_000;
const SEARCHES_BETWEEN_PAUSES = 1000;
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

function hostPathOf({ content }: Node, guest: string): string {
  return content && "path" in content && content.offset === undefined ? realpathSync(content.path) : guest;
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
  private readonly extras: Extras;
  /** The names under which the loader finds an extra library. This machine supplies nothing in their place. */
  private readonly installed = new Map<string, Place>();
  private searches = 0;

  constructor(
    root: Folder,
    supply: Supply,
    { env, workdir }: { env: Environment; workdir: string },
    extras: Extras = NO_EXTRAS,
  ) {
    this.root = root;
    this.supply = supply;
    this.env = env;
    this.workdir = workdir;
    this.extras = extras;
    this.configured = [...glibcFolders(root), ...supply.configuredFolders()];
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
    return this.linkElf({ guest, host: hostPathOf(node, guest), node, needs, inherited: [] });
  }

  /** Call this last. */
  async finish(): Promise<void> {
    // A library that is opened through its link has the link's folder as its $ORIGIN.
    for (const link of this.installed.values()) {
      const found = await this.find("", [link]);
      if (found) await this.linkElf({ ...found, inherited: [] });
    }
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
      const folders = name.includes("/")
        ? [this.workdir]
        : limitFolders(this.env.PATH?.split(":") ?? [""], "PATH");
      const paths = folders.map((folder) => posix.resolve(this.workdir, folder, name));
      const found =
        paths.find((each) => isFile(resolve(this.root, each).node)) ??
        paths.find((each) => this.take(each)) ??
        paths.find((each) => this.takeExtraProgram(each));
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
      const loader = posix.resolve(this.workdir, interpreter);
      // A C library works only with its own loader, so one that the user added comes first.
      if (!this.takeExtraProgram(loader) && !this.take(loader))
        return [{ name: interpreter, neededBy: first.guest }];
      seen.add(posix.basename(interpreter));
      if (musl) this.take(MUSL_PATH_FILE);
      if (!this.usesMusl && !this.usesGlibc) this.installNamedLibraries(musl);
      this.usesMusl ||= musl;
      this.usesGlibc ||= !musl;
    }
    const queue = [first];
    for (const file of queue) {
      this.linked.add(file.node);
      const { folders, inherited } = this.searchPath(file, musl);
      await this.countSearches(folders.length);
      const preloaded = file === first && interpreter ? (this.env.LD_PRELOAD?.match(/[^ :]+/g) ?? []) : [];
      for (const name of [...preloaded, ...file.needs.libraries]) {
        if (seen.has(name) || (musl && MUSL_OWN.test(name))) continue;
        seen.add(name);
        const search = () =>
          name.includes("/") ? this.find("", this.places([name], file)) : this.find(name, folders);
        const found =
          (await search()) ?? (this.installMissing(name, file, musl) ? await search() : undefined);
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

  /** A folder that the loader searches unasked: for glibc, the one that holds the C library. */
  private defaultFolder(musl: boolean): string {
    if (musl) return posix.resolve(this.workdir, muslFolders(this.root)[0] ?? "");
    const holdsLibc = (folder: string): boolean =>
      !!(resolve(this.root, `${folder}/libc.so.6`).node ?? offered(this.supply, `${folder}/libc.so.6`));
    return SYSTEM_FOLDERS.find(holdsLibc) ?? "/usr/lib";
  }

  private install(name: string, extra: Extra, folder: string): boolean {
    const guest = posix.join(folder, name);
    if (!linkTo(this.root, extra, guest)) return false;
    this.installed.set(name, { guest, host: hostPathOf(extra.node, guest) });
    return true;
  }

  /** The program may open these with dlopen, and they take the place of this machine's. */
  private installNamedLibraries(musl: boolean): void {
    const named = [...this.extras.byName].filter(([, { isNamed, isLibrary }]) => isNamed && isLibrary);
    const folder = this.defaultFolder(musl);
    for (const [name, extra] of named) this.install(name, extra, folder);
  }

  /** Whether an extra file now stands where `file` will look for the library that it names. */
  private installMissing(name: string, file: Loaded, musl: boolean): boolean {
    const extra = this.extras.byName.get(posix.basename(name));
    if (!extra?.isElf || !(this.usesMusl || this.usesGlibc)) return false;
    if (!name.includes("/")) return this.install(name, extra, this.defaultFolder(musl));
    return this.places([name], file).some(({ guest }) => linkTo(this.root, extra, guest));
  }

  private takeExtraProgram(path: string): boolean {
    return linkInterpreter(this.root, this.extras, path) && this.take(path);
  }

  private searchPath(file: Loaded, musl: boolean): { folders: Place[]; inherited: Place[] } {
    const rpath = this.places(file.needs.runpath.length > 0 ? [] : file.needs.rpath, file);
    const runpath = this.places(file.needs.runpath, file);
    const variable = this.places(
      limitFolders(this.env.LD_LIBRARY_PATH?.split(/[:;]/) ?? [], "LD_LIBRARY_PATH"),
      file,
    );
    if (musl) {
      const inherited = [...runpath, ...rpath, ...file.inherited];
      const system = muslFolders(this.root);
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

  /** Pauses now and then, so that the builder can renew its lease. */
  private async countSearches(count: number): Promise<void> {
    const isDue = (this.searches % SEARCHES_BETWEEN_PAUSES) + count >= SEARCHES_BETWEEN_PAUSES;
    this.searches += count;
    if (this.searches > MAX_SEARCHES) {
      throw new UnikilnError(
        "build_limit",
        "Finding the libraries took over a million searches. Shorten RPATH, LD_LIBRARY_PATH or ld.so.conf.",
      );
    }
    if (isDue) await setImmediate();
  }

  /** A file for another processor is passed over, as by the loader. */
  private async find(name: string, folders: Place[]): Promise<Omit<Loaded, "inherited"> | undefined> {
    if (Buffer.byteLength(name) > 255) return undefined;
    for (const folder of folders) {
      await this.countSearches(1);
      const [guest, host] = [posix.join(folder.guest, name), posix.join(folder.host, name)];
      const own = resolve(this.root, guest).node;
      const node = own ?? (this.installed.has(name) ? undefined : offered(this.supply, host));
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
