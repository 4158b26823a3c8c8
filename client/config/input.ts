/** What a user asks to have built, whether on this machine or on a service. */
import { existsSync } from "node:fs";
import type { RunSettings } from "../../core/config.ts";
import { IMAGE_REFERENCE } from "../../core/reference.ts";
import type { Node } from "../files/tree.ts";

/** What an image is made from. `name` is what the user calls the file, where that differs from its path. */
export type Input = { path: string; name?: string } | { catalog: string } | { reference: string };

/** A file or folder on this machine, and its absolute path in the image. */
export interface ExtraFile {
  host: string;
  guest: string;
  /** The file itself, where `host` is a path inside an archive. */
  node?: Node;
}

/** What a `unikiln.yaml` says about benchmarking. Keys that it leaves out are absent. */
export type RunDefaults = Partial<RunSettings>;

/** Reads a command line's INPUT: a path, `catalog:NAME`, or an image reference. */
export function parseInput(text: string): Input {
  if (text.startsWith("catalog:")) return { catalog: text.slice("catalog:".length) };
  const explicit = /^(?:image:|docker:\/\/)(.*)/s.exec(text)?.[1];
  if (explicit !== undefined) return { reference: explicit };
  // With no tag or digest, it is more likely a mistyped path.
  return IMAGE_REFERENCE.test(text) && text.includes(":") && !existsSync(text)
    ? { reference: text }
    : { path: text };
}
