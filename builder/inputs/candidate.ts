import { closeSync, openSync, readSync, statSync } from "node:fs";
import { reading } from "../../client/files/file-error.ts";
import type { Candidate } from "./kind.ts";
import { refusal } from "./refusals.ts";

const START_BYTES = 4096;

export function examine(path: string, givenName?: string): Candidate {
  const name = givenName || path;
  const stats = reading(path, () => statSync(path));
  if (stats.isDirectory()) return { path, name, start: undefined };
  if (!stats.isFile()) throw refusal(name, "is a pipe or a device. Save the program to a file first.");
  const descriptor = reading(path, () => openSync(path, "r"));
  try {
    const start = Buffer.alloc(START_BYTES);
    return { path, name, start: start.subarray(0, readSync(descriptor, start)) };
  } finally {
    closeSync(descriptor);
  }
}
