// Images of the Debian roots that scripts/setup/debian.mjs unpacks.

import { join } from "node:path";
import { type BuildRequest, buildImage } from "../../builder/index.ts";
import { runChecked } from "../../host/child.ts";
import { packageRoot } from "../../host/paths.ts";

export const testDir: string = join(packageRoot, "kernel", "test");
const ENV = { PATH: "/usr/sbin:/usr/bin:/sbin:/bin", HOME: "/root", LANG: "C.UTF-8" };

export async function debianRoot(name: "base" | "servers" | "stress" | "io" | "tracers"): Promise<string> {
  await runChecked([process.execPath, join(packageRoot, "scripts", "setup.mjs"), `debian-${name}`]);
  return join(packageRoot, "dist", "debian", name);
}

/** An image that runs the shell command in the variable COMMAND, which each boot sets. */
export async function shellImage(
  output: string,
  root: string,
  { files = [], settings }: Pick<BuildRequest, "files" | "settings"> = {},
): Promise<string> {
  const image = await buildImage({
    input: { path: join(testDir, "programs", "shell.sh") },
    output,
    files: [{ host: root, guest: "/" }, ...files],
    settings: { ...settings, env: ENV },
  });
  return image.path;
}
