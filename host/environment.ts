/** This process's environment. The variables are declared in core/environment/variables.ts. */
import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { checkVariables, type Environment, readEnvironment } from "../core/environment/read.ts";
import type { Role } from "../core/environment/variables.ts";

/** Unparsed, for handing to a child process and for variables whose names the user chooses. */
export const rawEnvironment: NodeJS.ProcessEnv = process.env;

export const environment: Environment = readEnvironment(rawEnvironment, readFileSync);

export function checkEnvironment(...roles: Role[]): void {
  checkVariables(environment, roles);
}

/** Unikiln's folder in the user's cache. */
export function cacheHome(): string {
  return join(environment.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "unikiln");
}

export function userConfigFolder(): string {
  return environment.XDG_CONFIG_HOME ?? join(homedir(), ".config");
}

export function userDataFolder(): string {
  return environment.XDG_DATA_HOME ?? join(homedir(), ".local", "share");
}
