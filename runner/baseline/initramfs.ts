/** The baseline's initramfs, as runner/linux-init expects it. It is made in memory, since it may hold secrets. */
import { constants } from "node:fs";
import { readFile } from "node:fs/promises";
import { encodeManifest, type Manifest, roundUp } from "../../core/image.ts";
import { linuxInitPath, samplingInitPath } from "../../host/paths.ts";
import { requireBuilt } from "../../host/tools.ts";
import { readModules } from "./modules.ts";

const FILE = constants.S_IFREG | 0o700;
const FOLDER = constants.S_IFDIR | 0o700;

function padded(bytes: Uint8Array): Buffer {
  return Buffer.concat([bytes], roundUp(bytes.length, 4));
}

/** One member of a cpio archive in the "newc" format. */
function member(name: string, mode: number, content: Uint8Array = new Uint8Array()): Buffer {
  const fields = [0, mode, 0, 0, 1, 0, content.length, 0, 0, 0, 0, name.length + 1, 0];
  const header = `070701${fields.map((field) => field.toString(16).padStart(8, "0")).join("")}${name}\0`;
  return Buffer.concat([padded(Buffer.from(header)), padded(content)]);
}

/** Paths are absolute, and a folder comes after its parent. */
export function archiveOf(folders: string[], files: [path: string, content: Uint8Array][]): Buffer {
  return Buffer.concat([
    ...folders.map((path) => member(path.slice(1), FOLDER)),
    ...files.map(([path, content]) => member(path.slice(1), FILE, content)),
    member("TRAILER!!!", 0),
  ]);
}

export async function makeInitramfs(moduleNames: string[], manifest?: Manifest): Promise<Buffer> {
  const modules = await readModules(moduleNames);
  const init = manifest?.trace === "profile" ? samplingInitPath : linuxInitPath;
  return Buffer.concat([
    member("init", FILE, await readFile(requireBuilt(init, "The Linux baseline's init"))),
    member("modules", FOLDER),
    ...modules.map(({ name, bytes }, index) => member(`modules/${100 + index}-${name}.ko`, FILE, bytes)),
    ...(manifest ? [member("manifest", FILE, encodeManifest(manifest))] : []),
    member("TRAILER!!!", 0),
  ]);
}
