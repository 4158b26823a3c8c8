// What the operator allows a Dockerfile, read from the environment. docs/dockerfiles.md lists the same.

import { isIPv4 } from "node:net";
import { parseMib } from "../../core/config.ts";
import { UnikilnError } from "../../core/errors.ts";

/** An address or a range, on one port or on all. */
export interface Opening {
  range: string;
  port?: number;
}

export interface Limits {
  seconds: number;
  memoryMib: number;
  diskMib: number;
  processes: number;
  openings: Opening[];
  /** The host and port of a registry that is asked before Docker Hub. */
  mirror?: string;
}

export const LIMIT_VARIABLES = {
  seconds: "UNIKILN_BUILD_SECONDS",
  memoryMib: "UNIKILN_BUILD_MEMORY",
  diskMib: "UNIKILN_BUILD_DISK",
  processes: "UNIKILN_BUILD_PROCESSES",
  openings: "UNIKILN_BUILD_ALLOW",
  mirror: "UNIKILN_BUILD_MIRROR",
} as const;

function parseOpening(text: string): Opening {
  const [, host = "", bits, port] = /^([^/:]+)(?:\/(\d+))?(?::(\d+))?$/.exec(text) ?? [];
  const address = host === "localhost" ? "127.0.0.1" : host;
  const isLoopback = address.startsWith("127.");
  const fits = Number(bits ?? 32) <= 32 && Number(port ?? 1) >= 1 && Number(port ?? 1) <= 65535;
  if (!isIPv4(address) || !fits || (isLoopback && (bits || !port))) {
    throw new UnikilnError(
      "invalid_config",
      `${LIMIT_VARIABLES.openings} holds "${text}". List IPv4 addresses or ranges, with a port for loopback, such as 10.1.0.0/16,127.0.0.1:5000.`,
    );
  }
  return { range: bits ? `${address}/${bits}` : address, ...(port && { port: Number(port) }) };
}

/** A mirror that is named by its address is open to builds, wherever it is. */
function parseMirror(text: string): { mirror: string; openings: Opening[] } {
  const [, mirror, host = "", port = "443"] =
    /^(?:https?:\/\/)?(([\w.-]+)(?::(\d+))?)\/?$/.exec(text.trim()) ?? [];
  if (!mirror) {
    throw new UnikilnError(
      "invalid_config",
      `${LIMIT_VARIABLES.mirror} is "${text}". Set it to a registry's host, such as mirror.example.com or 127.0.0.1:5000.`,
    );
  }
  return { mirror, openings: host === "localhost" || isIPv4(host) ? [parseOpening(`${host}:${port}`)] : [] };
}

export function readLimits(env: NodeJS.ProcessEnv = process.env): Limits {
  function amount(name: string, standard: number, parse: (text: string) => number | undefined): number {
    const value = env[name] ? parse(env[name]) : standard;
    if (value !== undefined && Number.isInteger(value) && value > 0 && value <= 2_000_000) return value;
    throw new UnikilnError(
      "invalid_config",
      `${name} is "${env[name]}". Set it to an amount, such as ${standard}.`,
    );
  }
  const allowed = (env[LIMIT_VARIABLES.openings]?.match(/[^\s,]+/g) ?? []).map(parseOpening);
  const mirrorText = env[LIMIT_VARIABLES.mirror];
  const { mirror, openings = [] } = mirrorText ? parseMirror(mirrorText) : {};
  return {
    seconds: amount(LIMIT_VARIABLES.seconds, 900, Number),
    memoryMib: amount(LIMIT_VARIABLES.memoryMib, 4096, parseMib),
    diskMib: amount(LIMIT_VARIABLES.diskMib, 16384, parseMib),
    processes: amount(LIMIT_VARIABLES.processes, 1024, Number),
    openings: [...allowed, ...openings],
    mirror,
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
