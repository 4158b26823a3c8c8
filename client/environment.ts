/** The environment of a process that may have nothing of host/, such as the bundled `submit`. */
import { readFileSync } from "node:fs";
import { checkVariables, type Environment, readEnvironment } from "../core/environment/read.ts";
import type { Role } from "../core/environment/variables.ts";

/** Unparsed, for a CI provider's own variables and for those whose names the user chooses. */
export const rawEnvironment: NodeJS.ProcessEnv = process.env;

export const environment: Environment = readEnvironment(rawEnvironment, readFileSync);

export const checkEnvironment = (...roles: Role[]): void => checkVariables(environment, roles);
