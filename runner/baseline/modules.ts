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

/** Those modules and all that they depend on, each after its dependencies. */
export async function readModules(names: string[]): Promise<KernelModule[]> {
  const found = new Map<string, Buffer>();
  const visit = async (name: string): Promise<void> => {
    if (found.has(name)) return;
    const bytes = await readFile(await pathOf(name));
    for (const dependency of dependencies(bytes)) await visit(canonical(dependency));
    found.set(name, bytes);
  };
  for (const name of names) await visit(canonical(name));
  return [...found].map(([name, bytes]) => ({ name, bytes }));
}
