// What a container image's settings mean, as in `docker run`.

import { posix } from "node:path";
import { type Folder, isFile, resolve } from "../../client/files/tree.ts";
import type { BuildSettings } from "../../core/config.ts";
import { UnikilnError } from "../../core/errors.ts";
import { HOST_NAME } from "../name-service.ts";
import type { RunDefaults } from "../types.ts";
import type { ContainerImage } from "./image.ts";

/** The lowest layer of settings. `chosen` is what the user's layers say. */
export function imageSettings(
  { settings }: ContainerImage,
  chosen: Partial<BuildSettings>,
): Partial<BuildSettings> {
  const variables = (settings.Env ?? []).flatMap((entry) => {
    const equals = entry.indexOf("=");
    return equals > 0 ? [[entry.slice(0, equals), entry.slice(equals + 1)]] : [];
  });
  return {
    entrypoint: settings.Entrypoint ?? [],
    args: chosen.entrypoint ? [] : (settings.Cmd ?? []),
    env: { HOSTNAME: HOST_NAME, ...Object.fromEntries(variables) },
    workdir: posix.resolve("/", settings.WorkingDir ?? ""),
    user: settings.User?.replace(/:$/, "") || undefined,
  };
}

/** With several ports, or none, a trial boot finds the one that serves. */
export function exposedPort({ settings }: ContainerImage): RunDefaults {
  const ports = Object.keys(settings.ExposedPorts ?? {}).filter((port) => /^\d+(\/tcp)?$/i.test(port));
  const port = Number.parseInt(ports[0] ?? "", 10);
  return ports.length === 1 && port >= 1 && port <= 65535 ? { port } : {};
}

/** The argument vector, and the path at which its first word is found. */
export function findCommand(root: Folder, settings: BuildSettings): { path: string; args: string[] } {
  const { entrypoint = [], workdir, env } = settings;
  const args = [...(entrypoint.join("") === "" ? [] : entrypoint), ...settings.args];
  const [name] = args;
  if (!name) {
    throw new UnikilnError(
      "invalid_config",
      "The image has no ENTRYPOINT or CMD. Add one, or give the command as arguments.",
    );
  }
  const folders = name.includes("/") ? [""] : (env.PATH ?? "").split(":");
  const files = folders
    .map((folder) => posix.resolve(workdir, folder, name))
    .filter((path) => isFile(resolve(root, path).node));
  const path = files.find((each) => (resolve(root, each).node?.mode ?? 0) & 0o111) ?? files[0];
  if (path) return { path, args };
  const where = name.includes("/") ? "in the image" : `on the image's PATH (${env.PATH})`;
  const remedy =
    name === "/bin/sh"
      ? 'With no shell, write the command as a list, such as CMD ["/server"]'
      : "Check ENTRYPOINT and CMD";
  throw new UnikilnError("invalid_config", `The command "${name}" is not ${where}. ${remedy}.`);
}
