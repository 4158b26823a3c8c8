// Completes a bare program: its interpreter and libraries, those of the extra files, and the system's own tables.

import { existsSync } from "node:fs";
import { posix } from "node:path";
import type { BuildSettings } from "../../core/config.ts";
import { UnikilnError } from "../../core/errors.ts";
import { wordsIn } from "../content.ts";
import { scan } from "../scan.ts";
import {
  type Folder,
  isFile,
  lookUp,
  type Node,
  newFile,
  newLink,
  pathOf,
  place,
  resolve,
  walk,
} from "../tree.ts";
import { Linker, type Missing } from "./linker.ts";
import { readNeeds } from "./needs.ts";
import type { Supply } from "./supply.ts";

const BUNDLE = "/etc/ssl/certs/ca-certificates.crt";
const HOST_BUNDLES = [BUNDLE, "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"];
/** Where builds of OpenSSL look for the bundle. */
const BUNDLE_LINKS = ["/usr/lib/ssl/cert.pem", "/etc/ssl/cert.pem", "/etc/pki/tls/cert.pem"];
/** Whatever checks certificates against the system's holds one of these. */
const CERTIFICATE_WORDS = ["SSL_CERT_FILE", BUNDLE];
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
  const users = [...new Set(missing.map(({ neededBy }) => neededBy))];
  const namesFor = (user: string): string[] => missing.filter((m) => m.neededBy === user).map((m) => m.name);
  return users.map((user) => `${user} needs ${namesFor(user).join(", ")}`).join("; ");
}

/**
 * What the program lacks fails the build. What an extra file lacks is only logged, since a folder of plug-ins
 * often holds some that are never loaded.
 */
export async function complete({ root, program, extras, settings, supply, log }: Completion): Promise<void> {
  const files = extras.flatMap((path) => {
    const { node, names } = resolve(root, path);
    return node ? [...walk(node, names)].filter(([, each]) => isFile(each)) : [];
  });
  const linker = new Linker(root, supply, settings);
  const missing = await linker.link(program);
  if (missing.length > 0) {
    throw new UnikilnError(
      "unsupported_input",
      `${describeMissing(missing)}, which cannot be found. ${supply.remedy}.`,
    );
  }

  // A plug-in may need a library that its host program has loaded from elsewhere.
  const present = new Set(files.map(([names]) => names.at(-1)));
  const named = new Set(extras.map((path) => resolve(root, path).node));
  for (const [names, node] of files) {
    if (linker.linked.has(node) || !(named.has(node) || (await readNeeds(node)))) continue;
    const lacking = (await linker.link(pathOf(names))).filter(
      ({ name }) => !present.has(posix.basename(name)),
    );
    if (lacking.length > 0)
      log(`Warning: ${describeMissing(lacking)}, which cannot be found, so it will not load.`);
  }
  await linker.finish();
  addTables(root, linker);
}
