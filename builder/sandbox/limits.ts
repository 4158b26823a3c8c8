// What the operator allows the build of a Dockerfile.

import type { Opening } from "../../core/environment/kinds.ts";
import { UnikilnError } from "../../core/errors.ts";
import { environment } from "../../host/environment.ts";

export interface Limits {
  seconds: number;
  memoryMib: number;
  diskMib: number;
  processes: number;
  openings: Opening[];
  /** The host and port of a registry that is asked before Docker Hub. */
  mirror?: string;
}

const LIMIT_VARIABLES = {
  seconds: "UNIKILN_BUILD_SECONDS",
  memoryMib: "UNIKILN_BUILD_MEMORY",
  diskMib: "UNIKILN_BUILD_DISK",
  processes: "UNIKILN_BUILD_PROCESSES",
} as const;

export function readLimits(): Limits {
  const { UNIKILN_BUILD_ALLOW: allowed = [], UNIKILN_BUILD_MIRROR: mirror } = environment;
  return {
    seconds: environment[LIMIT_VARIABLES.seconds],
    memoryMib: environment[LIMIT_VARIABLES.memoryMib],
    diskMib: environment[LIMIT_VARIABLES.diskMib],
    processes: environment[LIMIT_VARIABLES.processes],
    openings: mirror?.opening ? [...allowed, mirror.opening] : allowed,
    mirror: mirror?.host,
  };
}

const EXCESSES = {
  seconds: (limit: number) =>
    `ran for over ${limit} s. Check that no RUN step starts a server or waits for input`,
  memoryMib: (limit: number) => `used over ${limit} MiB of memory. Run fewer jobs at once`,
  diskMib: (limit: number) => `used over ${limit} MiB of disk. Write less`,
  processes: (limit: number) =>
    `reached ${limit} processes and threads. Check for a loop that starts processes`,
};

export function overLimit(limits: Limits, name: keyof typeof EXCESSES): UnikilnError {
  return new UnikilnError(
    "build_limit",
    `The build was stopped: it ${EXCESSES[name](limits[name])}, or have ${LIMIT_VARIABLES[name]} raised.`,
  );
}
