// Secrets and registry logins for a build, from where Docker's users keep them. Neither is ever on a command line.

import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { InvalidArgumentError } from "commander";
import { z } from "zod";
import { environment, rawEnvironment } from "../client/environment.ts";
import { reading } from "../client/files/file-error.ts";
import { decodeText } from "../core/text.ts";

const AuthFile = z.object({ auths: z.record(z.string(), z.object({ auth: z.string().optional() })) });

/** A commander parser for a repeated `--secret id=NAME[,src=FILE|,env=VARIABLE]`. */
export function collectSecret(text: string, previous: Record<string, Buffer> = {}): Record<string, Buffer> {
  const {
    id,
    src,
    source = src,
    env = id,
  } = Object.fromEntries(text.split(",").map((field) => field.split(/=(.*)/s)));
  if (!id) throw new InvalidArgumentError("Write it as id=NAME,src=FILE or id=NAME,env=VARIABLE.");
  if (source) return { ...previous, [id]: reading(source, () => readFileSync(source)) };
  const value = rawEnvironment[env];
  if (value === undefined) throw new InvalidArgumentError(`The variable ${env} is not set.`);
  return { ...previous, [id]: Buffer.from(value) };
}

function loginsIn(path: string): [string, string][] {
  try {
    return Object.entries(AuthFile.parse(JSON.parse(decodeText(readFileSync(path)))).auths).flatMap(
      ([host, { auth }]) =>
        auth ? [[host.replace(/^https?:\/\/([^/]*).*/, "$1"), Buffer.from(auth, "base64").toString()]] : [],
    );
  } catch {
    return [];
  }
}

/** Where `docker login`, `podman login` and `buildah login` have stored logins. The first that knows a registry counts. */
export function loginFiles(): string[] {
  const { DOCKER_CONFIG, XDG_CONFIG_HOME, XDG_RUNTIME_DIR, REGISTRY_AUTH_FILE } = environment;
  const paths = [
    join(DOCKER_CONFIG || join(homedir(), ".docker"), "config.json"),
    join(XDG_CONFIG_HOME || join(homedir(), ".config"), "containers/auth.json"),
    XDG_RUNTIME_DIR
      ? join(XDG_RUNTIME_DIR, "containers/auth.json")
      : `/run/containers/${process.getuid?.()}/auth.json`,
    REGISTRY_AUTH_FILE ?? "",
  ];
  return paths.filter((path) => existsSync(path)).reverse();
}

export function storedLogins(): Record<string, string> {
  return Object.fromEntries(loginFiles().reverse().flatMap(loginsIn));
}
