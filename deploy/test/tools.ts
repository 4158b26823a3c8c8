/** Programs that only the long tests need. Each is installed once, in the user's cache. */
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { runChecked } from "../../host/child.ts";
import { cacheHome } from "../../host/environment.ts";
import { findTool } from "../../host/tools.ts";

const CACHE = join(cacheHome(), "test-tools");

async function installed(name: string, program: string, commands: (prefix: string) => string[][]) {
  const prefix = join(CACHE, name);
  if (!existsSync(join(prefix, "whole"))) {
    rmSync(prefix, { recursive: true, force: true });
    for (const command of commands(prefix)) await runChecked(command);
    writeFileSync(join(prefix, "whole"), "");
  }
  return join(prefix, "bin", program);
}

function installFromConda(spec: string, program: string): Promise<string> {
  if (!findTool("micromamba")) throw new Error(`This test needs micromamba, to install ${spec}.`);
  return installed(spec.replace("=", "-"), program, (prefix) => [
    ["micromamba", "create", "-q", "-y", "-p", prefix, "-c", "conda-forge", spec],
  ]);
}

/** The machine's own copy, if it has one. */
export async function fromConda(name: string, program: string): Promise<string> {
  return findTool(program) ?? installFromConda(name, program);
}

/** Its npm lies beside it. */
export function nodeFromConda(major: string): Promise<string> {
  return installFromConda(`nodejs=${major}`, "node");
}

export function fromPyPi(name: string, version: string): Promise<string> {
  return installed(`${name}-${version}`, name, (prefix) => [
    ["python3", "-m", "venv", prefix],
    [join(prefix, "bin", "pip"), "install", "--quiet", `${name}==${version}`],
  ]);
}
