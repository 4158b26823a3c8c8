// Reads a `docker save` or OCI archive: its settings, and its layers as one tree.

import { z } from "zod";
import { readText } from "../../client/files/content.ts";
import { type Folder, isFile, newFolder, resolve } from "../../client/files/tree.ts";
import { UnikilnError } from "../../core/errors.ts";
import { Budget } from "../archives/budget.ts";
import { badArchive, layerVisitor } from "../archives/entry.ts";
import { readTar } from "../archives/tar.ts";
import type { Workspace } from "../workspace.ts";

const MAX_NESTED_INDEXES = 4;
const MAX_LAYERS = 1000;

const name = z.string().max(255);
const strings = z.array(z.string()).nullish();
const amount = z.number().min(0).nullish();
const Platform = z.object({ os: z.string().optional(), architecture: z.string().optional() });
const Descriptor = z.object({ digest: name, platform: Platform.optional() });
const DockerManifest = z
  .array(z.object({ Config: name, Layers: z.array(name).max(MAX_LAYERS).nullish() }))
  .min(1);
const OciDocument = z.union([
  z.object({ manifests: z.array(Descriptor).max(100) }),
  z.object({ config: Descriptor, layers: z.array(Descriptor).max(MAX_LAYERS).nullish() }),
]);
const Settings = z.object({
  Entrypoint: strings,
  Cmd: strings,
  Env: strings,
  WorkingDir: z.string().nullish(),
  User: z.string().nullish(),
  ExposedPorts: z.record(z.string(), z.unknown()).nullish(),
  Volumes: z.record(z.string(), z.unknown()).nullish(),
  StopSignal: z.string().nullish(),
  Shell: strings,
  /** Its times are in nanoseconds. Zero stands for the default. */
  Healthcheck: z
    .object({
      Test: strings,
      Interval: amount,
      Timeout: amount,
      StartPeriod: amount,
      StartInterval: amount,
      Retries: z.int().min(0).nullish(),
    })
    .nullish(),
});
const ImageConfig = Platform.extend({ config: Settings.nullish() });

export interface ContainerImage {
  root: Folder;
  settings: z.infer<typeof Settings>;
  /** Stands for all of the above, where an engine made them. */
  digest?: string;
}

interface Parts {
  config: string;
  layers: string[];
}

export function holdsImage(files: Folder): boolean {
  return files.entries.has("oci-layout") || /^\s*\[\s*\{.*"Layers"/s.test(readText(files, "/manifest.json"));
}

function readJson<T>(files: Folder, path: string, schema: z.ZodType<T>, label: string): T {
  try {
    return schema.parse(JSON.parse(readText(files, path)));
  } catch {
    throw badArchive(label, `is an image archive whose ${path} is missing or damaged`);
  }
}

function isNative({ os, architecture }: z.infer<typeof Platform> = {}): boolean {
  return (os || "linux") === "linux" && (architecture || "amd64") === "amd64";
}

function foreign(label: string, { os, architecture }: z.infer<typeof Platform> = {}): UnikilnError {
  return new UnikilnError(
    "unsupported_input",
    `${label} is an image for ${os}/${architecture}, not linux/amd64. Build it with --platform linux/amd64.`,
  );
}

function several(label: string, count: number): UnikilnError {
  return new UnikilnError("unsupported_input", `${label} holds ${count} images. Save only the one to build.`);
}

function ociParts(files: Folder, label: string, path = "index.json", depth = 0): Parts {
  const blob = ({ digest }: { digest: string }): string => `blobs/${digest.replace(":", "/")}`;
  const document = readJson(files, path, OciDocument, label);
  if ("config" in document)
    return { config: blob(document.config), layers: (document.layers ?? []).map(blob) };
  const native = [...new Set(document.manifests.filter(({ platform }) => isNative(platform)).map(blob))];
  if (depth === 0 && native.length > 1) throw several(label, native.length);
  if (document.manifests.length === 0 || depth > MAX_NESTED_INDEXES)
    throw badArchive(label, "holds no image");
  if (!native[0]) throw foreign(label, document.manifests[0]?.platform);
  return ociParts(files, label, native[0], depth + 1);
}

function dockerParts(files: Folder, label: string): Parts {
  const images = readJson(files, "manifest.json", DockerManifest, label);
  if (images.length > 1) throw several(label, images.length);
  return { config: images[0]?.Config ?? "", layers: images[0]?.Layers ?? [] };
}

/** Reads an image's configuration (OCI image spec, config.md). */
export function settingsIn(configuration: unknown, label: string): ContainerImage["settings"] {
  const { data } = ImageConfig.safeParse(configuration);
  if (!data) throw badArchive(label, "has a configuration that is damaged");
  if (!isNative(data)) throw foreign(label, data);
  return data.config ?? {};
}

export async function readImage(files: Folder, label: string, workspace: Workspace): Promise<ContainerImage> {
  const parts = files.entries.has("manifest.json") ? dockerParts(files, label) : ociParts(files, label);
  const settings = settingsIn(readJson(files, parts.config, z.unknown(), label), label);
  const root = newFolder();
  const budget = new Budget(label);
  for (const path of parts.layers) {
    const { node } = resolve(files, path);
    if (!isFile(node)) throw badArchive(label, `is an image archive that lacks its layer ${path}`);
    await readTar(node, layerVisitor(root, budget), budget, workspace);
  }
  return { root, settings };
}
