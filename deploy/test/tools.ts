/** Programs that only the long tests need. Each is installed once, in the user's cache. */
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { runChecked } from "../../host/child.ts";
import { findTool } from "../../host/tools.ts";

const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "unikiln", "test-tools");

async function installed(name: string, program: string, commands: (prefix: string) => string[][]) {
  const prefix = join(CACHE, name);
  if (!existsSync(join(prefix, "whole"))) {
    rmSync(prefix, { recursive: true, force: true });
    for (const command of commands(prefix)) await runChecked(command);
    writeFileSync(join(prefix, "whole"), "");
  }
  return join(prefix, "bin", program);
}

/** The machine's own copy, if it has one. */
export async function fromConda(name: string, program: string): Promise<string> {
  const own = findTool(program);
  if (own) return own;
  if (!findTool("micromamba")) throw new Error(`This test needs ${program}, or micromamba to install it.`);
  return installed(name, program, (prefix) => [
    ["micromamba", "create", "-q", "-y", "-p", prefix, "-c", "conda-forge", name],
  ]);
}

export function fromPyPi(name: string, version: string): Promise<string> {
  return installed(`${name}-${version}`, name, (prefix) => [
    ["python3", "-m", "venv", prefix],
    [join(prefix, "bin", "pip"), "install", "--quiet", `${name}==${version}`],
  ]);
}
