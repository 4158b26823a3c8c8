// Input → root filesystem → image. The same input, files, settings and kernel always give the same bytes.

import { UnikilnError } from "../core/errors.ts";
import { encodePayloadHead, MAX_IMAGE_BYTES, type Manifest } from "../core/image.ts";
import { readConfig } from "./config-file.ts";
import { layOut } from "./erofs/layout.ts";
import { erofsPieces } from "./erofs/write.ts";
import { loadInput } from "./inputs/index.ts";
import { chooseVariant, kernelHead } from "./kernel.ts";
import { statedSet, wholeMachine } from "./libraries/supply.ts";
import { checkOutput, writeAtomically } from "./output.ts";
import { assembleRoot } from "./root.ts";
import { mergeSettings } from "./settings.ts";
import type { BuildRequest, BuiltImage, Input } from "./types.ts";

export { CONFIG_NAME, parseExtraFile } from "./config-file.ts";
export { listCatalog } from "./inputs/catalog.ts";
export type * from "./types.ts";

/** Reads a command line's INPUT: a path, or `catalog:NAME`. */
export function parseInput(text: string): Input {
  return text.startsWith("catalog:") ? { catalog: text.slice("catalog:".length) } : { path: text };
}

function sizeText(bytes: number): string {
  return bytes < 2 ** 20 ? `${Math.ceil(bytes / 1024)} KiB` : `${(bytes / 2 ** 20).toFixed(1)} MiB`;
}

function* concatenate(...parts: Iterable<Uint8Array>[]): Generator<Uint8Array> {
  for (const part of parts) yield* part;
}

/** Throws a `UnikilnError` for anything that the user can put right. It never runs the input. */
export async function buildImage(request: BuildRequest): Promise<BuiltImage> {
  const { output, configPath, signal, log = () => {} } = request;
  const { program, config } = await loadInput(request.input);

  const configs = [config, configPath === undefined ? undefined : readConfig(configPath)].filter(
    (layer) => !!layer,
  );
  const settings = mergeSettings([...configs, request].map((layer) => layer.settings ?? {}));
  const files = [...configs, request].flatMap((layer) => layer.files ?? []);
  await checkOutput(output, [
    program.path,
    ...configs.map(({ path }) => path),
    ...files.map(({ host }) => host),
  ]);

  const supply = request.untrusted ? statedSet : wholeMachine;
  const assembled = await assembleRoot({ program, files, settings, supply, output, log });
  const { path, linking, user } = assembled;
  const { args, env, workdir, cpus } = settings;
  const variant = chooseVariant(settings, linking);
  const manifest: Manifest = {
    program: path,
    args: [path, ...args],
    env: { ...env, HOME: env.HOME ?? user.home },
    workdir,
    uid: user.uid,
    gid: user.gid,
    ...(user.groups.length > 0 && { groups: user.groups }),
    cpus,
    variant,
  };
  const root = layOut(assembled.root);
  const payloadHead = encodePayloadHead(manifest, root.bytes);
  const kernel = await kernelHead(variant, payloadHead.length + root.bytes);
  const bytes = kernel.length + payloadHead.length + root.bytes;
  if (bytes > MAX_IMAGE_BYTES) {
    throw new UnikilnError(
      "too_large",
      `The image would be ${sizeText(bytes)}, over the limit of 1.5 GiB. Leave some files out, or strip the program.`,
    );
  }

  const sha256 = await writeAtomically(output, concatenate([kernel, payloadHead], erofsPieces(root)), signal);
  log(
    `Built an image of ${sizeText(bytes)}: the ${variant} kernel (${sizeText(kernel.length)}) and ${sizeText(root.bytes)} of files.`,
  );
  const run = Object.assign({}, ...configs.map((layer) => layer.run));
  return { path: output, sha256, bytes, kernelBytes: kernel.length, rootBytes: root.bytes, manifest, run };
}
