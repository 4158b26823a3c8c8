// Python's installed packages, as their .dist-info and .egg-info folders describe them.

import { posix } from "node:path";
import type { Folder } from "../../client/files/tree.ts";
import { addTo, find, readMetadata } from "./files.ts";

/** An entry of site-packages. One in its __pycache__ counts by itself. */
const ENTRY = /^.*\/(?:site|dist)-packages\/(?:__pycache__\/)?[^/]+/s;
const METADATA_FOLDER = /\.(?:dist|egg)-info$/;
/** An optional dependency is kept if it is installed, unless it is only for the package's own developers. */
const FOR_DEVELOPERS = /extra *== *["'](?:test|doc|dev|lint|check|type)/;
/** Any other group of entry points makes the package a plug-in, which its host may load by name. */
const PLUG_IN_GROUP = /^\[(?!console_scripts\]|gui_scripts\])/m;

interface Distribution {
  /** Its entries in site-packages, and the programs that it installed elsewhere. */
  paths: string[];
  requires: string[];
}

/** Names are compared as the packaging specifications say, but with the underscore that modules have. */
function normalised(name: string): string {
  return name.toLowerCase().replace(/[-_.]+/g, "_");
}

function readDistribution(root: Folder, info: string): Distribution {
  const site = posix.dirname(info);
  const linesOf = (name: string): string[] => readMetadata(root, `${info}/${name}`).split(/\r?\n/);
  const recorded = linesOf("RECORD").map((line) => line.replace(/^"/, "").split(/[",]/)[0] ?? "");
  const modules = linesOf("top_level.txt").flatMap((name) => (name ? [name, `${name}.py`] : []));
  const paths = [...recorded, ...modules]
    .filter(Boolean)
    .map((path) => posix.resolve(site, path))
    .map((path) => ENTRY.exec(path)?.[0] ?? path);
  const declared = linesOf("METADATA")
    .filter((line) => line.startsWith("Requires-Dist:") && !FOR_DEVELOPERS.test(line))
    .map((line) => line.slice("Requires-Dist:".length));
  const requires = [...declared, ...linesOf("requires.txt")].flatMap(
    (line) => /^ *([\w.-]+)/.exec(line)?.[1] ?? [],
  );
  return { paths: [...new Set([info, ...paths])], requires };
}

export class PythonPackages {
  /** The metadata folders of the packages that are plug-ins. */
  readonly plugIns: string[] = [];
  private readonly owners = new Map<string, Distribution[]>();
  private readonly entries = new Map<string, string[]>();

  /** `site` is a site-packages or dist-packages folder. */
  async index(root: Folder, site: string, pause: () => Promise<void>): Promise<void> {
    for (const name of find(root, site).node?.entries?.keys() ?? []) {
      const path = `${site}/${name}`;
      const isMetadata = METADATA_FOLDER.test(name);
      addTo(this.entries, normalised(name.split(isMetadata ? /-|\.egg-info/ : ".")[0] ?? ""), path);
      if (!isMetadata) continue;
      await pause();
      const distribution = readDistribution(root, path);
      for (const each of distribution.paths) addTo(this.owners, each, distribution);
      if (PLUG_IN_GROUP.test(readMetadata(root, `${path}/entry_points.txt`))) this.plugIns.push(path);
    }
  }

  /** The entry of site-packages that holds `path`, if any does. */
  entryOf(path: string): string | undefined {
    return ENTRY.exec(path)?.[0];
  }

  /** The entries for a module's name or a distribution's. */
  named(name: string): string[] {
    return this.entries.get(normalised(name)) ?? [];
  }

  /** The rest of the distribution that `entry` is part of, and those that it depends on. Each is told only once. */
  neededWith(entry: string): string[] {
    const owners = this.owners.get(entry) ?? [];
    return owners.flatMap(({ paths, requires }) => [
      ...paths.splice(0),
      ...requires.splice(0).flatMap((name) => this.named(name)),
    ]);
  }
}

/** A search for plug-ins reads this file of every package, so it is no sign that the package is used. */
export function isEntryPointList(path: string): boolean {
  return /\.(?:dist|egg)-info\/entry_points\.txt$/.test(path);
}
