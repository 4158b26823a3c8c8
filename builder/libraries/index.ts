// Completes a bare program: its interpreter and libraries, those of the extra files, and the system's own tables.

import { existsSync } from "node:fs";
import { posix } from "node:path";
import { wordsIn } from "../../client/files/content.ts";
import { scan } from "../../client/files/scan.ts";
import { type Folder, lookUp, type Node, newFile, newLink, place } from "../../client/files/tree.ts";
import type { BuildSettings } from "../../core/config.ts";
import { UnikilnError } from "../../core/errors.ts";
import { indexExtras } from "./extras.ts";
import { Linker, type Missing } from "./linker.ts";
import type { Supply } from "./supply.ts";

const BUNDLE = "/etc/ssl/certs/ca-certificates.crt";
const HOST_BUNDLES = [BUNDLE, "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"];
/** Where builds of OpenSSL look for the bundle. */
const BUNDLE_LINKS = ["/usr/lib/ssl/cert.pem", "/etc/ssl/cert.pem", "/etc/pki/tls/cert.pem"];
/** Whatever checks certificates against the system's holds one of these. */
const CERTIFICATE_WORDS = ["SSL_CERT_FILE", BUNDLE];
const MAX_MISSING_SHOWN = 20;
const NSSWITCH = "passwd: files\ngroup: files\nhosts: files dns\nservices: files\nprotocols: files\n";

export interface Completion {
  root: Folder;
  program: string;
  /** The paths of the extra files and folders. */
  extras: string[];
  settings: BuildSettings;
  supply: Supply;
  log: (line: string) => void;
}

function addIfAbsent(root: Folder, path: string, node: Node): void {
  if (!lookUp(root, path)) place(root, path, node);
}

function addTables(root: Folder, linker: Linker): void {
  const copy = (path: string): Node => ({ ...scan(path, undefined), mtimeNs: 0n });
  if (linker.usesGlibc) {
    addIfAbsent(root, "/etc/nsswitch.conf", newFile(Buffer.from(NSSWITCH)));
    for (const path of ["/etc/services", "/etc/protocols"].filter(existsSync))
      addIfAbsent(root, path, copy(path));
  }
  const bundle = HOST_BUNDLES.find(existsSync);
  if (bundle && [...linker.linked].some((node) => wordsIn(node, CERTIFICATE_WORDS).length > 0)) {
    addIfAbsent(root, BUNDLE, copy(bundle));
    for (const path of BUNDLE_LINKS) addIfAbsent(root, path, newLink(BUNDLE));
  }
}

export function describeMissing(missing: Missing[]): string {
  const shown = missing.slice(0, MAX_MISSING_SHOWN);
  const users = [...new Set(shown.map(({ neededBy }) => neededBy))];
  const namesFor = (user: string): string[] => shown.filter((m) => m.neededBy === user).map((m) => m.name);
  const more = missing.length > shown.length ? ` and ${missing.length - shown.length} more` : "";
  return users.map((user) => `${user} needs ${namesFor(user).join(", ")}`).join("; ") + more;
}

/**
 * What the program lacks fails the build. What an extra file lacks is only logged, since a folder of plug-ins
 * often holds some that are never loaded.
 */
export async function addLibraries({
  root,
  program,
  extras,
  settings,
  supply,
  log,
}: Completion): Promise<Linker> {
  const index = await indexExtras(root, extras);
  const linker = new Linker(root, supply, settings, index);
  const missing = await linker.link(program);
  if (missing.length > 0) {
    throw new UnikilnError(
      "unsupported_input",
      `${describeMissing(missing)}, which cannot be found. ${supply.remedy}.`,
    );
  }

  for (const { path, node, isNamed, isElf } of index.all) {
    if (linker.linked.has(node) || !(isNamed || isElf)) continue;
    // A plug-in may need a library that its host program has loaded from elsewhere.
    const lacking = (await linker.link(path)).filter(({ name }) => !index.byName.has(posix.basename(name)));
    if (lacking.length > 0)
      log(`Warning: ${describeMissing(lacking)}, which cannot be found, so it will not load.`);
  }
  return linker;
}

export async function complete(completion: Completion): Promise<void> {
  const linker = await addLibraries(completion);
  await linker.finish();
  addTables(completion.root, linker);
}
