// Which of this machine's files an image may take, and taking them. Nothing else reads a path that an input chose.

import {
  existsSync,
  lstatSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  statSync,
} from "node:fs";
import { posix } from "node:path";
import { scan } from "../../client/files/scan.ts";
import {
  type Folder,
  lookUp,
  makeFolder,
  type Node,
  newLink,
  place,
  resolve,
} from "../../client/files/tree.ts";

/** Where glibc's loader looks last, on Debian and on Fedora. */
export const SYSTEM_FOLDERS = [
  "/lib/x86_64-linux-gnu",
  "/usr/lib/x86_64-linux-gnu",
  "/lib64",
  "/usr/lib64",
  "/lib",
  "/usr/lib",
];

/** What an upload may use. docs/build.md lists the same. */
export const STATED_LIBRARIES = [
  ...["ld-linux-x86-64.so.2", "ld-musl-x86_64.so.1", "libc.so.6", "libm.so.6", "libmvec.so.1", "libdl.so.2"],
  ...["libpthread.so.0", "librt.so.1", "libutil.so.1", "libresolv.so.2", "libanl.so.1", "libcrypt.so.1"],
  ...["libnss_files.so.2", "libnss_dns.so.2", "libgcc_s.so.1", "libstdc++.so.6", "libatomic.so.1"],
  ...["libgomp.so.1", "libz.so.1", "libssl.so.3", "libcrypto.so.3", "libzstd.so.1", "libtinfo.so.6"],
];
export const STATED_PROGRAMS = ["sh", "dash", "bash", "env"];

export interface Supply {
  /** Whether the file at this normalised path may be read. */
  offers(path: string): boolean;
  /** The folders that this machine's /etc/ld.so.conf lists. */
  configuredFolders(): string[];
  /** What to do about a file that is not on offer. */
  remedy: string;
}

function matching(pattern: string): string[] {
  const [folder, name] = [posix.dirname(pattern), posix.basename(pattern)];
  const [head = "", tail] = name.split("*");
  if (tail === undefined) return existsSync(pattern) ? [pattern] : [];
  const names = existsSync(folder) ? readdirSync(folder).sort() : [];
  return names
    .filter((each) => each.startsWith(head) && each.endsWith(tail))
    .map((each) => `${folder}/${each}`);
}

/** Reads an ld.so.conf and those that it includes. */
export function readLoaderConfig(path: string, seen = new Set<string>()): string[] {
  return matching(path).flatMap((file) => {
    if (seen.has(file)) return [];
    seen.add(file);
    return readFileSync(file, "utf8")
      .split("\n")
      .flatMap((line) => {
        const [first = "", ...rest] = line.replace(/#.*/, "").trim().split(/\s+/);
        if (first !== "include") return first.startsWith("/") ? [first] : [];
        return rest.flatMap((pattern) => readLoaderConfig(posix.resolve(posix.dirname(file), pattern), seen));
      });
  });
}

export const wholeMachine: Supply = {
  offers: () => true,
  configuredFolders: () => readLoaderConfig("/etc/ld.so.conf"),
  remedy: "Install it on this machine, or add it with --file",
};

const STATED_PATHS = new Set([
  ...SYSTEM_FOLDERS.flatMap((folder) => STATED_LIBRARIES.map((name) => `${folder}/${name}`)),
  ...["/bin", "/usr/bin"].flatMap((folder) => STATED_PROGRAMS.map((name) => `${folder}/${name}`)),
]);

export const statedSet: Supply = {
  offers: (path) => STATED_PATHS.has(path),
  configuredFolders: () => [],
  remedy:
    "The service supplies only common libraries and shells: add it as an extra file, or use a Dockerfile",
};

/** For a user's additions to a catalog entry, whose own libraries may lie in any of this machine's folders. */
export const statedSetInAnyFolder: Supply = {
  ...statedSet,
  configuredFolders: wholeMachine.configuredFolders,
};

/** A container image brings all that it needs. */
export const nothing: Supply = {
  offers: () => false,
  configuredFolders: () => [],
  remedy: "Install it in the last stage, or link the program statically (Go: CGO_ENABLED=0)",
};

const supplied = new WeakSet<Node>();

/** Whether the file came from this machine's supply, and not from the input. */
export function isSupplied(node: Node): boolean {
  return supplied.has(node);
}

/** A regular file of this machine, if it is on offer. */
export function offered(supply: Supply, path: string): Node | undefined {
  if (!supply.offers(path)) return undefined;
  try {
    const node = statSync(path).isFile() ? scan(path, undefined) : undefined;
    if (node) supplied.add(node);
    return node;
  } catch {
    return undefined;
  }
}

/** The links that this machine follows on the way to `path`, in order. */
function linksTo(path: string): [path: string, target: string][] {
  const links: [string, string][] = [];
  const pending = path.split("/").reverse();
  let reached = "/";
  for (let name = pending.pop(); name !== undefined; name = pending.pop()) {
    const next = posix.join(reached, name);
    if (lstatSync(next).isSymbolicLink()) {
      const target = readlinkSync(next);
      links.push([next, target]);
      pending.push(...target.split("/").reverse());
      if (target.startsWith("/")) reached = "/";
    } else reached = next;
  }
  return links;
}

/** Makes `path` lead to `node` in the image as it does on this machine, through the same links. */
export function mirror(root: Folder, path: string, node: Node): void {
  const real = realpathSync(path);
  for (const [link, target] of linksTo(path)) {
    if (lookUp(root, link)) continue;
    place(root, link, newLink(target));
    if (statSync(link).isDirectory()) makeFolder(root, link);
  }
  place(root, real, node);
  // The image may have a folder of its own where this machine has a link.
  if (resolve(root, path).node !== resolve(root, real).node) {
    place(root, path, newLink(real));
  }
}
