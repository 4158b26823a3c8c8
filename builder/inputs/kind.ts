import type { Config } from "../../client/config/config-file.ts";
import type { Files } from "../../client/files/context.ts";
import type { Folder, HostContent } from "../../client/files/tree.ts";
import type { Workspace } from "../workspace.ts";

/** A checked program. `name` is safe to use as a file name. */
export interface Program {
  /** Where it is on this machine, unless it came in an archive. */
  path: string | undefined;
  name: string;
  content: Uint8Array | HostContent;
}

/** What an input contributes to an image. */
export type Source = { config?: Config } & (
  | { program: Program }
  | { context: Files; dockerfile?: string; archive?: boolean }
  /** The files of a `docker save` or OCI archive. */
  | { saved: Folder; label: string }
  | { reference: string }
  /** A router's. */
  | { rules: string }
);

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
  load(candidate: Candidate, workspace: Workspace): Promise<Source>;
}
