// Node's installed packages, found as `require` finds them.

import { posix } from "node:path";
import { z } from "zod";
import type { Folder } from "../../client/files/tree.ts";
import { find, readMetadata } from "./files.ts";

/** The innermost package. .bin and .pnpm hold links to every package, and are none themselves. */
const PACKAGE = /^.*\/node_modules\/(?!\.bin\/|\.pnpm\/)(?:@[^/]+\/)?[^/@][^/]*/s;

const Names = z.record(z.string(), z.unknown()).catch({});
const Manifest = z.object({ dependencies: Names, optionalDependencies: Names, peerDependencies: Names });

/** The folder of the package that holds `path`, if any does. */
export function nodePackageOf(path: string): string | undefined {
  return PACKAGE.exec(path)?.[0];
}

/** Returns a search for packages by name, as from a file in `folder`. */
export function packagesFrom(root: Folder, folder: string): (name: string) => string[] {
  const stores: string[] = [];
  for (let at = folder; stores.length === 0 || stores.at(-1) !== "/node_modules"; at = posix.dirname(at))
    stores.push(posix.join(at, "node_modules"));
  const present = stores.filter((store) => find(root, store).node);
  return (name) =>
    present
      .map((store) => `${store}/${name}`)
      .filter((path) => find(root, path).node)
      .slice(0, 1);
}

/** The installed packages that a package.json needs when it runs, which leaves out its devDependencies. */
export function dependenciesOf(root: Folder, manifestPath: string): string[] {
  let manifest: z.infer<typeof Manifest>;
  try {
    manifest = Manifest.parse(JSON.parse(readMetadata(root, manifestPath).replace(/^\xef\xbb\xbf/, "")));
  } catch {
    // Packages ship broken manifests as test data. Node cannot load those either.
    return [];
  }
  return Object.values(manifest)
    .flatMap(Object.keys)
    .flatMap(packagesFrom(root, posix.dirname(manifestPath)));
}
