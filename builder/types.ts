import type { ImageDetails, SlimmingGuests } from "../core/build.ts";
import type { BuildSettings, RunSettings } from "../core/config.ts";
import type { Manifest } from "../core/image.ts";
import type { Node } from "./tree.ts";

/** What an image is made from. `name` is what the user calls the file, where that differs from its path. */
export type Input = { path: string; name?: string } | { catalog: string } | { reference: string };

/** A file or folder on this machine, and its absolute path in the image. */
export interface ExtraFile {
  host: string;
  guest: string;
  /** The file itself, where `host` is a path inside an archive. */
  node?: Node;
}

export interface BuildRequest {
  input: Input;
  /** Replaced in one step, and only by a whole image. */
  output: string;
  /** A `unikiln.yaml`. It may name any file on this machine, so it must never be an upload. */
  configPath?: string;
  files?: ExtraFile[];
  /** Only what the user chose: each key overrides the input's `unikiln.yaml`, and `env` is merged by name. */
  settings?: Partial<BuildSettings>;
  /** The input is someone else's: it gets only the stated set of this machine's files. */
  untrusted?: boolean;
  /** Whose cache to use. */
  owner?: string;
  /** For `RUN --mount=type=secret`, by id. */
  secrets?: Record<string, string | Buffer>;
  /** `USER:PASSWORD`, by registry. */
  registries?: Record<string, string>;
  /** Overrides what the input says about its workload, which slimming runs. */
  workload?: RunDefaults;
  guests?: SlimmingGuests;
  /** Where temporary files go. */
  scratch?: string;
  signal?: AbortSignal;
  log?: (line: string) => void;
}

/** What a `unikiln.yaml` says about benchmarking. Keys that it leaves out are absent. */
export type RunDefaults = Partial<RunSettings>;

export interface BuiltImage extends ImageDetails {
  path: string;
  sha256: string;
  bytes: number;
  manifest: Manifest;
  run: RunDefaults;
}

export interface CatalogEntry {
  name: string;
  description: string;
  run: RunDefaults;
}
