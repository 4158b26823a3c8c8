// Base images that the user already has, in the store of buildah, Podman or Docker. None of those is required.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { UnikilnError } from "../../core/errors.ts";
import { type Command, runChild } from "../../host/child.ts";
import { environment, userConfigFolder, userDataFolder } from "../../host/environment.ts";
import { isRoot } from "../../host/sandbox.ts";
import { findTool } from "../../host/tools.ts";

const LIST_TIMEOUT_MS = 20_000;

export interface LocalImage {
  id: string;
  name: string;
  /** The command that writes it to a file, as `docker save` would. */
  save(path: string): Command;
}

/** buildah and Podman share a store, and would make one just to say that it is empty. */
function hasContainerStore(): boolean {
  const own = [
    join(userDataFolder(), "containers/storage"),
    join(userConfigFolder(), "containers/storage.conf"),
  ];
  const system = ["/var/lib/containers/storage", "/etc/containers/storage.conf"];
  return !!environment.CONTAINERS_STORAGE_CONF || (isRoot ? system : own).some((path) => existsSync(path));
}

const save = (id: string, path: string): string[] => ["save", `--output=${path}`, id];
const TOOLS = {
  buildah: { nameField: "Name", save: (id: string, path: string) => ["push", id, `docker-archive:${path}`] },
  podman: { nameField: "Repository", save },
  docker: { nameField: "Repository", save },
};

/** A tool that is absent or does not answer has no images. */
export async function imagesOf(name: keyof typeof TOOLS, signal: AbortSignal): Promise<LocalImage[]> {
  const [path, tool] = [findTool(name), TOOLS[name]];
  if (!path) return [];
  const list = [path, "images", "--no-trunc", `--format={{.ID}} {{.${tool.nameField}}}:{{.Tag}}`];
  const { stdout } = await runChild(list, { timeoutMs: LIST_TIMEOUT_MS, signal });
  return [...stdout.matchAll(/([0-9a-f]{64}) +([^<\s]+) *$/gm)].map(([, id = "", name = ""]) => ({
    id,
    name,
    save: (archive) => [path, ...tool.save(id, archive)],
  }));
}

/**
 * An upload gets only Docker Hub's official images, which are nobody's secret. Docker's store is closed to it,
 * since Docker gives such a name to whatever is built with a plain tag.
 */
export async function listLocalImages(untrusted: boolean, signal: AbortSignal): Promise<LocalImage[]> {
  const [stored, inDocker] = await Promise.all([
    hasContainerStore() ? imagesOf(findTool("buildah") ? "buildah" : "podman", signal) : [],
    untrusted ? [] : imagesOf("docker", signal),
  ]);
  return [...stored.filter(({ name }) => !untrusted || name.startsWith("docker.io/library/")), ...inDocker];
}

export async function saveLocalImage(image: LocalImage, path: string, signal: AbortSignal): Promise<void> {
  const command = image.save(path);
  const { exitCode, stderr } = await runChild(command, { signal });
  if (exitCode === 0) return;
  throw new UnikilnError(
    "build_failed",
    `${command[0]} cannot read this machine's copy of ${image.name} (${stderr.trim().split("\n").at(-1)}). Pull or build it again, or remove it to use its registry's.`,
  );
}
