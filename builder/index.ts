// Input → root filesystem → image. The same input, files, settings and kernel always give the same bytes.

import { type Config, readConfig } from "../client/config/config-file.ts";
import { fileIdentity, scan } from "../client/files/scan.ts";
import type { Node } from "../client/files/tree.ts";
import { sizeText } from "../core/build.ts";
import { cacheKey, ImageCache } from "./cache.ts";
import { compressed } from "./compress.ts";
import { writeImage } from "./image.ts";
import { isArchive, loadInput } from "./inputs/index.ts";
import { checkOutput } from "./output.ts";
import { type Order, orderFor, plan } from "./plan.ts";
import { mergeSettings } from "./settings.ts";
import { writeSlimImage } from "./slim.ts";
import type { BuildRequest, BuiltImage, ExtraFile } from "./types.ts";
import { Workspace } from "./workspace.ts";

export { CONFIG_NAME, parseExtraFile } from "../client/config/config-file.ts";
export { parseInput } from "../client/config/input.ts";
export { cacheFolder, forgetOwner } from "./cache.ts";
export { listCatalog } from "./inputs/catalog.ts";
export type * from "./types.ts";

/** Everything that decides the image. `input` is an archive, which stands for all that it holds, or an engine's digest. */
function keyFor(
  request: BuildRequest,
  given: Config | undefined,
  input: Node | string,
  order?: Order,
): Promise<string> {
  const { untrusted = false, workload, guests, output } = request;
  const files: ExtraFile[] = order?.files ?? [given, request].flatMap((layer) => layer?.files ?? []);
  const settings = order?.layers ?? [given?.settings, request.settings];
  const facts = {
    digest: typeof input === "string" && input,
    settings: settings.map((layer) => ({ ...layer, cache: undefined })),
    run: order?.run ?? given?.run,
    slimming: settings.some((layer) => layer?.slim) && { workload, guests },
    files: files.map(({ guest }) => guest),
  };
  const trees = files.map(({ host, node }) => node ?? scan(host, fileIdentity(output)));
  return cacheKey(facts, typeof input === "string" ? trees : [input, ...trees], untrusted);
}

/**
 * An image archive is looked up before it is opened. A Dockerfile or a reference always goes to the engine first,
 * since a base image or a download may have changed, and is looked up by what the engine made. A bare program is
 * not cached, since its libraries may have changed.
 */
async function build(request: BuildRequest, workspace: Workspace): Promise<BuiltImage> {
  const { input, output, configPath } = request;
  const given = configPath === undefined ? undefined : readConfig(configPath);
  const load = async (): Promise<Order> => orderFor(await loadInput(input, workspace), given, request);
  const archive =
    "path" in input && isArchive(input) ? { ...scan(input.path, undefined), mtimeNs: 0n } : undefined;
  let order = archive ? undefined : await load();
  const extras = order?.files ?? [given, request].flatMap((layer) => layer?.files ?? []);
  const own = [
    order?.source.config?.path,
    configPath,
    "path" in input && input.path,
    order && "program" in order.source && order.source.program.path,
  ];
  await checkOutput(
    output,
    [...own, ...extras.map(({ host }) => host)].filter((path) => typeof path === "string"),
  );

  const cache = new ImageCache(request.owner);
  const lookUp = async (key: string | undefined): Promise<BuiltImage | undefined> => {
    const isFresh =
      (order?.settings ?? mergeSettings([given?.settings ?? {}, request.settings ?? {}])).cache === false;
    return key && !isFresh ? cache.fetch(key, output) : undefined;
  };
  const archiveKey = archive && (await keyFor(request, given, archive));
  const unopened = await lookUp(archiveKey);
  if (unopened) return unopened;

  order ??= await load();
  const blueprint = await plan(order, request, workspace);
  const engineKey = blueprint.inputDigest && (await keyFor(request, given, blueprint.inputDigest, order));
  const unchanged = await lookUp(engineKey);
  if (unchanged) return unchanged;

  const { settings } = order;
  const image = await (settings.slim
    ? writeSlimImage(blueprint, settings, request.workload, output, workspace, request.guests)
    : writeImage(await compressed(blueprint, settings, workspace), output, workspace.signal));
  const key = "saved" in order.source ? archiveKey : engineKey;
  if (key) await cache.keep(key, image);
  return image;
}

/** Throws a `UnikilnError` for anything that the user can put right. The input runs only in a sandbox or a guest. */
export async function buildImage(request: BuildRequest): Promise<BuiltImage> {
  const workspace = new Workspace(request);
  workspace.startHeartbeat();
  try {
    const image = await build(request, workspace);
    const { cached, bytes, variant, kernelBytes, rootBytes } = image;
    workspace.log(
      `${cached ? "Nothing has changed. The cache has" : "Built"} an image of ${sizeText(bytes)}: the ${variant} kernel (${sizeText(kernelBytes)}) and ${sizeText(rootBytes)} of files.`,
    );
    return image;
  } finally {
    workspace.remove();
  }
}
