import type { ExtraFile, Input, RunDefaults } from "../client/config/input.ts";
import type { ImageDetails, SlimmingGuests } from "../core/build.ts";
import type { BuildSettings } from "../core/config.ts";
import type { Manifest } from "../core/image.ts";

export type { ExtraFile, Input, RunDefaults };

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
