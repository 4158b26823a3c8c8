/** The baseline kernel's modules, in an order in which they load. */
import { readdir, readFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { UnikilnError } from "../../core/errors.ts";
import { linuxDir, setupCommand } from "../../host/paths.ts";
import { requireBuilt } from "../../host/tools.ts";

export interface KernelModule {
  name: string;
  bytes: Buffer;
}

let paths: Map<string, string> | undefined;

/** Linux treats `-` and `_` in a module's name alike. */
function canonical(name: string): string {
  return name.replaceAll("-", "_");
}

async function pathOf(name: string): Promise<string> {
  const folder = requireBuilt(join(linuxDir, "modules"), "The Linux baseline");
  paths ??= new Map(
    (await readdir(folder, { recursive: true }))
      .filter((file) => file.endsWith(".ko"))
      .map((file) => [canonical(basename(file, ".ko")), join(folder, file)]),
  );
  const path = paths.get(name);
  if (path) return path;
  const remedy = `Delete ${linuxDir} and run \`${setupCommand}\`.`;
  throw new UnikilnError("missing_tool", `The Linux baseline lacks the module ${name}. ${remedy}`);
}

function dependencies(module: Buffer): string[] {
  const key = "\0depends=";
  const start = module.indexOf(key) + key.length;
  return module.toString("latin1", start, module.indexOf(0, start)).split(",").filter(Boolean);
}

/** Checking signatures is a twentieth of the boot, which a kernel with its drivers built in would not pay. */
function withoutSignature(module: Buffer): Buffer {
  const marker = "~Module signature appended~\n";
  const markerAt = module.length - marker.length;
  if (module.toString("latin1", markerAt) !== marker) return module;
  // Before the marker lies a 12-byte `module_signature`, which ends with the signature's length.
  return module.subarray(0, markerAt - 12 - module.readUInt32BE(markerAt - 4));
}

/** Those modules and all that they depend on, each after its dependencies. */
export async function readModules(names: string[]): Promise<KernelModule[]> {
  const found = new Map<string, Buffer>();
  const visit = async (name: string): Promise<void> => {
    if (found.has(name)) return;
    const bytes = await readFile(await pathOf(name));
    for (const dependency of dependencies(bytes)) await visit(canonical(dependency));
    found.set(name, withoutSignature(bytes));
  };
  for (const name of names) await visit(canonical(name));
  return [...found].map(([name, bytes]) => ({ name, bytes }));
}
