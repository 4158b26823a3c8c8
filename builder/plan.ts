// Input → root filesystem and manifest.

import { join } from "node:path";
import type { Config } from "../client/config/config-file.ts";
import { type Recipe, readRecipe } from "../client/files/context.ts";
import { type Node, resolve } from "../client/files/tree.ts";
import type { BuildSettings } from "../core/config.ts";
import { topDockerfile } from "../core/dockerfile.ts";
import { UnikilnError } from "../core/errors.ts";
import { featuresOf, VOLUME_VARIANTS } from "../core/image.ts";
import { overlay } from "../core/settings/index.ts";
import { cacheFolder } from "./cache.ts";
import { exposedPort, imageSettings } from "./container/command.ts";
import { type ContainerImage, readImage } from "./container/image.ts";
import { type Lifecycle, lifecycleOf } from "./container/lifecycle.ts";
import { completeContainer } from "./container/root.ts";
import { produceImage } from "./engines/index.ts";
import { inputRules, planRouter } from "./firewall.ts";
import type { Blueprint } from "./image.ts";
import { checkLinks } from "./inputs/archive.ts";
import type { Source } from "./inputs/index.ts";
import { statedSet, statedSetInAnyFolder, wholeMachine } from "./libraries/supply.ts";
import { type Assembled, assembleRoot, type RootRequest } from "./root.ts";
import { mergeSettings } from "./settings.ts";
import type { BuildRequest, ExtraFile, RunDefaults } from "./types.ts";
import { chooseVariant } from "./variant.ts";
import type { Workspace } from "./workspace.ts";

const DOCKERFILE_ONLY = ["dockerfile", "target", "buildArgs"] as const;

/** An input with every layer of settings that applies to it. */
export interface Order {
  source: Source;
  recipe?: Recipe;
  layers: Partial<BuildSettings>[];
  settings: BuildSettings;
  files: ExtraFile[];
  run: RunDefaults;
}

export function orderFor(input: Source, given: Config | undefined, request: BuildRequest): Order {
  const all = [input.config, given, request].filter((layer) => !!layer);
  const layers = all.map((layer) => layer.settings ?? {});
  const settings = mergeSettings(layers);
  // Files with rules, and nothing to build a program from, are a router.
  const hasNoProgram =
    "context" in input &&
    !(input.dockerfile ?? settings.dockerfile ?? topDockerfile(input.context.topNames()));
  const source = hasNoProgram && settings.rules ? { config: input.config, rules: settings.rules } : input;
  const misplaced = [
    ...("context" in source ? [] : DOCKERFILE_ONLY),
    "program" in source ? "entrypoint" : "programPath",
  ].find((key) => Object.keys(settings[key as keyof BuildSettings] ?? {}).length > 0);
  if (misplaced) {
    throw new UnikilnError(
      "invalid_config",
      `The setting "${misplaced}" does not apply to this kind of input. Leave it out.`,
    );
  }
  const recipe =
    "context" in source ? readRecipe(source.context, source.dockerfile ?? settings.dockerfile) : undefined;
  if (recipe && "context" in source && source.archive) checkLinks(recipe.context, source.context.label);
  const run = overlay([source.config?.run ?? {}, given?.run ?? {}]);
  return { source, recipe, layers, settings, run, files: all.flatMap((layer) => layer.files ?? []) };
}

function containerFor(
  { source, recipe, settings }: Order,
  request: BuildRequest,
  workspace: Workspace,
): Promise<ContainerImage> {
  if ("saved" in source) return readImage(source.saved, source.label, workspace);
  return produceImage({
    source: "reference" in source ? source : (recipe as Recipe),
    target: settings.target,
    buildArgs: settings.buildArgs ?? {},
    fresh: settings.cache === false,
    secrets: request.secrets ?? {},
    registries: request.registries ?? {},
    store: join(cacheFolder(request.owner), "engine"),
    workspace,
  });
}

/** Says which of this machine's files a bare program and its extra files may take. */
function partsByTrust(
  { source: { config }, files }: Order,
  { input }: BuildRequest,
  { untrusted }: Workspace,
): Pick<RootRequest, "files" | "supply" | "entry"> {
  if (!untrusted) return { files, supply: wholeMachine };
  if (!("catalog" in input && config)) return { files, supply: statedSet };
  return {
    entry: { files: config.files, settings: mergeSettings([config.settings]) },
    files: files.filter((file) => !config.files.includes(file)),
    supply: statedSetInAnyFolder,
  };
}

export async function plan(order: Order, request: BuildRequest, workspace: Workspace): Promise<Blueprint> {
  const { source, files } = order;
  let { settings, run } = order;
  if ("rules" in source) {
    if (files.length > 0)
      throw new UnikilnError("invalid_config", "A router holds no files. Leave them out.");
    return planRouter(source.rules, settings, run, workspace);
  }
  const guard = inputRules(settings, workspace);
  let assembled: Assembled;
  let inputDigest: string | undefined;
  let lifecycle: Lifecycle = {};
  if ("program" in source) {
    const parts = partsByTrust(order, request, workspace);
    assembled = await assembleRoot({ program: source.program, settings, workspace, ...parts });
  } else {
    const container = await containerFor(order, request, workspace);
    settings = mergeSettings([imageSettings(container, settings), ...order.layers]);
    run = { ...exposedPort(container), ...run };
    lifecycle = lifecycleOf(container);
    inputDigest = container.digest;
    assembled = await completeContainer(container.root, files, settings, workspace);
  }

  const { root, path, args, user } = assembled;
  const { env, workdir, cpus } = settings;
  const { volumeSupport = lifecycle.volumes !== undefined && settings.network !== false } = settings;
  const chosen = guard.variant ?? (await chooseVariant(settings, resolve(root, path).node as Node));
  const variant = volumeSupport && !VOLUME_VARIANTS.includes(chosen) ? "volumes" : chosen;
  const [features, fixedArgs] = [featuresOf(variant), args.length - settings.args.length];
  const manifest = {
    program: path,
    args,
    env: { ...env, HOME: env.HOME ?? user.home },
    workdir,
    uid: user.uid,
    gid: user.gid,
    ...(user.groups.length > 0 && { groups: user.groups }),
    cpus,
    variant,
    ...(fixedArgs !== 1 && { fixedArgs }),
    ...(features.length > 0 && { features }),
    ...lifecycle,
    ...guard,
  };
  return { root, manifest, run, inputDigest, packagesFrom: "program" in source ? "machine" : root };
}
