import type { Config } from "../config-file.ts";
import type { HostContent } from "../tree.ts";

/** A checked program on this machine. `name` is safe to use as a file name. */
export interface Program {
  path: string;
  name: string;
  content: Uint8Array | HostContent;
}

/** What an input contributes to an image. */
export interface Source {
  program: Program;
  config?: Config;
}

/** A file or folder that the user named. */
export interface Candidate {
  path: string;
  /** What to call it in a message. */
  name: string;
  /** A file's first bytes, or `undefined` for a folder. */
  start: Buffer | undefined;
}

export interface InputKind {
  matches(candidate: Candidate): boolean;
  load(candidate: Candidate): Promise<Source>;
}
