import { createWriteStream } from "node:fs";
import { writeTar } from "./archives/pack.ts";
import { CONFIG_NAME, readConfig } from "./config-file.ts";
import { contextOf, topDockerfile } from "./container/context.ts";
import { filesIn } from "./inputs/folder.ts";

/** Writes a folder as a tar archive for uploading, without what its .dockerignore names. */
export async function packFolder(folder: string, output: string, dockerfile?: string): Promise<void> {
  const files = filesIn(folder, output);
  const config = files.file(CONFIG_NAME) && readConfig(`${folder}/${CONFIG_NAME}`);
  const chosen = dockerfile ?? config?.settings.dockerfile ?? topDockerfile(files.topNames()) ?? "Dockerfile";
  const needed = [chosen, `${chosen}.dockerignore`, CONFIG_NAME, ".dockerignore", ".containerignore"];
  await writeTar(
    config?.program ? files.tree(() => false) : contextOf(files, chosen, needed),
    createWriteStream(output),
  );
}
