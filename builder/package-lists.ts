// What an image must record for its bill of materials, since its files do not show it: the kernel's crates, and the
// packages whose files it holds without their database. Each list is in its package manager's own format.

import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { z } from "zod";
import { readPart, readText, streamOf } from "../client/files/content.ts";
import { type Folder, isFile, type Node, resolve, walk } from "../client/files/tree.ts";
import type { ReadAt } from "../core/elf.ts";
import { UnikilnError } from "../core/errors.ts";
import type { ImageLayout, KernelVariant } from "../core/image.ts";
import { kernelCratesPath, setupCommand } from "../host/paths.ts";
import { FIRST_RELEASE_CRATES } from "./release-crates.ts";

/** Texts, by the path at which a scanner expects each. */
const PackageLists = z.record(z.string(), z.string());
type PackageLists = z.infer<typeof PackageLists>;

const CRATES = "Cargo.lock";
const [DPKG, APK, OS_RELEASE] = ["var/lib/dpkg/status", "lib/apk/db/installed", "etc/os-release"];
const DPKG_FIELDS = /^(Package|Status|Version|Architecture|Source): .{1,200}$/gm;
const APK_FIELDS = /^[PVAoL]:.{1,200}$/gm;
/** An upload may hold any number of databases' files, and they are read only up to this. */
const MAX_READ_BYTES = 256 * 2 ** 20;
const MAX_PACKAGES = 4000;

/** The system whose packages an image's files may belong to. */
interface System {
  /** Both give nothing for what does not exist. */
  text(path: string): string;
  namesIn(folder: string): string[];
  /** Whether the image has a package's file, which has this path and MD5 sum. */
  isInImage(path: string, md5?: string): boolean;
}

function orElse<T>(read: () => T, otherwise: T): T {
  try {
    return read();
  } catch {
    return otherwise;
  }
}

/** Programs and libraries are known by their content, so that it does not matter how they were named or uploaded. */
async function thisMachine(root: Folder): Promise<System> {
  const sums = new Set<string | undefined>();
  for (const node of new Set<Node>([...walk(root)].map(([, node]) => node))) {
    if (!isFile(node) || readPart(node, 0, 4).toString("latin1") !== "\x7fELF") continue;
    const hash = createHash("md5");
    for await (const piece of streamOf(node)) hash.update(piece);
    sums.add(hash.digest("hex"));
  }
  return {
    text: (path) => orElse(() => readFileSync(`/${path}`, "latin1"), ""),
    namesIn: (folder) => orElse(() => readdirSync(`/${folder}`), []),
    isInImage: (_, md5) => sums.has(md5),
  };
}

function container(whole: Folder, root: Folder): System {
  let bytes = 0;
  return {
    text(path) {
      const text = bytes < MAX_READ_BYTES ? orElse(() => readText(whole, path), "") : "";
      bytes += text.length;
      return text;
    },
    namesIn: (folder) => [...(resolve(whole, folder).node?.entries?.keys() ?? [])],
    isInImage: (path) => orElse(() => isFile(resolve(root, path).node), false),
  };
}

function excerpt(stanzas: string[], fields: RegExp): string {
  return stanzas
    .slice(0, MAX_PACKAGES)
    .map((stanza) => `${stanza.match(fields)?.join("\n")}\n\n`)
    .join("");
}

/** Distroless images keep a file for each package in status.d. */
function dpkgList({ text, namesIn, isInImage }: System): string {
  const filesIn = (folder: string): string[] =>
    namesIn(folder)
      .map((name) => `${folder}/${name}`)
      .sort();
  const separate = filesIn(`${DPKG}.d`);
  const isSums = (path: string): boolean => path.endsWith(".md5sums");
  const present = [...filesIn("var/lib/dpkg/info"), ...separate]
    .filter(isSums)
    .filter((path) =>
      text(path)
        .split("\n")
        .some((line) => line && isInImage(line.slice(34), line.slice(0, 32))),
    )
    .map((path) => path.replace(/^.*\/|\.md5sums$/g, ""));
  if (present.length === 0) return "";
  const names = new Set(present);
  const stanzas = [DPKG, ...separate.filter((path) => !isSums(path))]
    .flatMap((path) => text(path).split(/\n\n+/))
    .filter((stanza) => {
      const [name, architecture] = [/^Package: (.*)/m, /^Architecture: (.*)/m].map(
        (it) => it.exec(stanza)?.[1],
      );
      return names.has(`${name}`) || names.has(`${name}:${architecture}`);
    })
    .map((stanza) => (/^Status: /m.test(stanza) ? stanza : `${stanza}\nStatus: install ok installed`));
  return excerpt(stanzas, DPKG_FIELDS);
}

/** In a stanza, `F:` names a folder, and each `R:` after it a file there. */
function apkList({ text, isInImage }: System): string {
  const hasFile = (stanza: string): boolean =>
    stanza
      .split("\nF:")
      .slice(1)
      .some((part) => {
        const [folder, ...lines] = part.split("\n");
        return lines.some((line) => line.startsWith("R:") && isInImage(`${folder}/${line.slice(2)}`));
      });
  return excerpt(text(APK).split(/\n\n+/).filter(hasFile), APK_FIELDS);
}

function systemLists(system: System): PackageLists {
  const lists = Object.entries({ [DPKG]: dpkgList(system), [APK]: apkList(system) }).filter(
    ([, list]) => list,
  );
  const release = system.text(OS_RELEASE) || system.text("usr/lib/os-release");
  const identity = release.match(/^(ID|VERSION_ID|VERSION_CODENAME)=.{1,200}$/gm)?.join("\n") ?? "";
  return lists.length > 0 ? { ...Object.fromEntries(lists), [OS_RELEASE]: `${identity}\n` } : {};
}

/** Each crate is `NAME VERSION`. */
function cargoLock(crates: string[]): PackageLists {
  const entries = crates.map((crate) =>
    crate.replace(/(\S+) (\S+)/, '[[package]]\nname="$1"\nversion="$2"\n'),
  );
  return { [CRATES]: entries.join("") };
}

/** `source` is where the files came from: this machine, or the whole of a container image. */
export async function encodePackageLists(
  root: Folder,
  variant: KernelVariant,
  source: "machine" | Folder | undefined,
): Promise<string> {
  // A kernel that was built by hand, without set-up, has no list. Its images still boot, but have no SBOM.
  const crates = orElse(() => cargoLock(JSON.parse(readFileSync(kernelCratesPath, "utf8"))[variant]), {});
  // A whole container image has its own database.
  const system =
    source === "machine" ? await thisMachine(root) : source && source !== root && container(source, root);
  return JSON.stringify({ ...crates, ...(system && systemLists(system)) });
}

/** Only the first release's images have none, and its kernels are known. */
export async function readPackageLists(
  read: ReadAt,
  { manifest, notes }: ImageLayout,
): Promise<PackageLists> {
  const [text] = Buffer.from(notes ? await read(notes.offset, notes.bytes) : [])
    .toString()
    .split("\0", 1);
  if (!text) return cargoLock(FIRST_RELEASE_CRATES[manifest.variant] ?? []);
  const lists = PackageLists.safeParse(orElse(() => JSON.parse(text), undefined));
  if (lists.data?.[CRATES] !== undefined) return lists.data;
  const remedy = `Run \`${setupCommand}\`, and build it again.`;
  throw new UnikilnError("invalid_image", `This image has no whole list of its kernel's crates. ${remedy}`);
}
