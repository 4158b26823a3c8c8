// Slimming: a traced run, a rebuild with only the files that it used, and a second run to check.
// Guests are the runner's business, so they are booted through the command line's `observe`.

import { writeFile } from "node:fs/promises";
import { z } from "zod";
import { Failure } from "../core/api.ts";
import { sizeText, totalOf } from "../core/build.ts";
import { UnikilnError } from "../core/errors.ts";
import { runChild } from "../host/child.ts";
import { cliPath } from "../host/paths.ts";
import { partsOf } from "./contents.ts";
import { type Blueprint, writeImage } from "./image.ts";
import { Linker } from "./libraries/linker.ts";
import { nothing } from "./libraries/supply.ts";
import { copyAtomically } from "./output.ts";
import { type Folder, isFile, isFolder, lookUp, type Node, pathOf, resolve, walk } from "./tree.ts";
import type { BuiltImage, RunDefaults } from "./types.ts";
import type { Workspace } from "./workspace.ts";

/** Small, and read on occasions that a short run may not meet. */
const ALWAYS_KEPT = ["passwd", "group", "hosts", "resolv.conf", "nsswitch.conf"].map(
  (name) => `/etc/${name}`,
);

const Observation = z.union([
  z.object({ paths: z.array(z.string()), port: z.int().optional(), status: z.int().optional() }),
  z.object({ error: Failure }),
]);

async function observe(image: string, run: RunDefaults, failing: string, workspace: Workspace) {
  const workload = workspace.newPath();
  await writeFile(workload, JSON.stringify(run));
  const { stdout, stderr } = await runChild(
    [process.execPath, cliPath, "observe", "--json", `--workload=${workload}`, image],
    {
      signal: workspace.signal,
    },
  ).finally(() => workspace.throwIfCancelled());
  if (!stdout.startsWith("{")) throw new UnikilnError("internal", `${failing} ${stderr.trim()}`);
  const seen = Observation.parse(JSON.parse(stdout));
  if ("error" in seen)
    throw new UnikilnError(seen.error.code, `${failing} ${seen.error.message}`, seen.error);
  return seen;
}

/** `*` stands for any part of one name. */
function expand(root: Folder, pattern: string): string[] {
  let paths = [""];
  for (const part of pattern.split("/").filter(Boolean)) {
    const [first = "", ...pieces] = part.split("*");
    const matches = (name: string): boolean => {
      let at = first.length;
      for (const piece of pieces.slice(0, -1))
        at = at < 0 || !name.includes(piece, at) ? -1 : name.indexOf(piece, at) + piece.length;
      return pieces.length === 0
        ? name === first
        : at >= 0 && name.startsWith(first) && name.slice(at).endsWith(pieces.at(-1) ?? "");
    };
    const namesAt = (path: string): string[] =>
      [...(resolve(root, path).node?.entries?.keys() ?? [])].map((name) => pathOf([name]).slice(1));
    paths = paths.flatMap((path) =>
      namesAt(path)
        .filter(matches)
        .map((name) => `${path}/${name}`),
    );
  }
  if (paths.length > 0) return paths;
  throw new UnikilnError(
    "invalid_config",
    `"keep" names ${pattern}, which is not in the image. Check the path.`,
  );
}

/** What the user lists, with the libraries that it needs. */
async function listedPaths({ root, manifest }: Blueprint, keep: string[]): Promise<string[]> {
  const paths = keep
    .flatMap((pattern) => expand(root, pattern))
    .flatMap((path) => {
      const { node, names } = resolve(root, path);
      return [path, ...(node ? [...walk(node, names)].map(([each]) => pathOf(each)) : [])];
    });
  const linker = new Linker(root, nothing, manifest);
  for (const path of paths) await linker.link(path);
  return [...paths, ...linker.paths];
}

/** Folders all stay: they cost little, and a program may write to any. */
function pruned(folder: Folder, kept: Set<Node | undefined>): Folder {
  const entries = new Map<string, Node>();
  for (const [name, node] of folder.entries) {
    if (isFolder(node)) entries.set(name, pruned(node, kept));
    else if (kept.has(node)) entries.set(name, node);
  }
  return { ...folder, entries };
}

export async function writeSlimImage(
  blueprint: Blueprint,
  keep: string[],
  workload: RunDefaults | undefined,
  output: string,
  workspace: Workspace,
): Promise<BuiltImage> {
  const { root, manifest } = blueprint;
  const run = { ...blueprint.run, ...workload };
  const listed = await listedPaths(blueprint, keep);
  // The minimal kernel cannot trace.
  const traceable = {
    ...manifest,
    variant: manifest.variant === "minimal" ? "network" : manifest.variant,
  } as const;
  const whole = await writeImage(
    { ...blueprint, manifest: traceable },
    workspace.newPath(),
    workspace.signal,
  );
  workspace.log(`Running the whole image (${sizeText(whole.bytes)}) to see which files it uses.`);
  const before = await observe(
    whole.path,
    run,
    "The image cannot be slimmed, since it fails even whole.",
    workspace,
  );

  const kept = new Set<Node | undefined>();
  for (const path of [manifest.program, ...ALWAYS_KEPT, ...listed, ...before.paths]) {
    const { node, links } = resolve(root, Buffer.from(path).toString("latin1").split("/"));
    for (const each of [node, ...links.map((names) => lookUp(root, names))]) kept.add(each);
  }
  const slim = { ...blueprint, root: pruned(root, kept) };
  const trial = await writeImage({ ...slim, manifest: traceable }, workspace.newPath(), workspace.signal);
  workspace.log("Checking that the slim image does the same.");
  const failing = 'The slim image fails where the whole one works: list the files that it lacks in "keep".';
  const after = await observe(trial.path, { ...run, port: before.port }, failing, workspace);
  if (after.status !== before.status) {
    throw new UnikilnError("bad_response", `${failing} Its status is ${after.status}, not ${before.status}.`);
  }

  const removed = partsOf(root, (node) => isFile(node) && !kept.has(node));
  workspace.log(
    `Slimming removed ${totalOf(removed, "files")} files, of ${sizeText(totalOf(removed, "bytes"))}.`,
  );
  if (traceable.variant !== manifest.variant)
    return { ...(await writeImage(slim, output, workspace.signal)), removed };
  await copyAtomically(trial.path, output);
  return { ...trial, path: output, removed };
}
