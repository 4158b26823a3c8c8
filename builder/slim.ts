// Slimming: a traced run, a rebuild without the files that the program has no use for, and a second run to check.
// Guests are the runner's business, so they are booted through the command line's `observe`.

import { writeFile } from "node:fs/promises";
import { z } from "zod";
import { isFile } from "../client/files/tree.ts";
import { Failure } from "../core/api.ts";
import { type SlimmingGuests, sizeText, totalOf } from "../core/build.ts";
import type { BuildSettings } from "../core/config.ts";
import { UnikilnError } from "../core/errors.ts";
import { overlay } from "../core/settings/index.ts";
import { runChild } from "../host/child.ts";
import { cliPath } from "../host/paths.ts";
import { compressed } from "./compress.ts";
import { partsOf } from "./contents.ts";
import { type Blueprint, writeImage } from "./image.ts";
import { copyAtomically } from "./output.ts";
import { expandPatterns } from "./slimming/patterns.ts";
import { pruned, selectFiles } from "./slimming/selection.ts";
import type { BuiltImage, RunDefaults } from "./types.ts";
import type { Workspace } from "./workspace.ts";

const Observation = z.union([
  z.object({ paths: z.array(z.string()), port: z.int().optional(), status: z.int().optional() }),
  z.object({ error: Failure }),
]);

async function observe(
  image: string,
  run: RunDefaults,
  guests: SlimmingGuests,
  failing: string,
  workspace: Workspace,
) {
  const workload = workspace.newPath();
  await writeFile(workload, JSON.stringify(run));
  const { stdout, stderr } = await runChild(
    [process.execPath, cliPath, "observe", "--json", "--guests", `--workload=${workload}`, image],
    {
      signal: workspace.signal,
      input: JSON.stringify(guests),
    },
  ).finally(() => workspace.throwIfCancelled());
  if (!stdout.startsWith("{")) throw new UnikilnError("internal", `${failing} ${stderr.trim()}`);
  const seen = Observation.parse(JSON.parse(stdout));
  if ("error" in seen)
    throw new UnikilnError(seen.error.code, `${failing} ${seen.error.message}`, seen.error);
  return seen;
}

export async function writeSlimImage(
  blueprint: Blueprint,
  settings: BuildSettings,
  workload: RunDefaults | undefined,
  output: string,
  workspace: Workspace,
  guests: SlimmingGuests = {},
): Promise<BuiltImage> {
  const { root, manifest } = blueprint;
  const run = overlay([blueprint.run, workload ?? {}]);
  if ((run.memoryMib ?? 0) > (guests.maxMemoryMib ?? Infinity)) {
    throw new UnikilnError(
      "invalid_config",
      `A guest may have ${guests.maxMemoryMib} MiB here. Ask for less, or have the service started with a higher UNIKILN_MAX_MEMORY_MIB.`,
    );
  }
  const listed = expandPatterns(root, settings.keep ?? []);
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
    guests,
    "The image cannot be slimmed, since it fails even whole.",
    workspace,
  );

  const kept = await selectFiles(root, manifest, { used: before.paths, listed }, workspace);
  const slim = { ...blueprint, root: pruned(root, kept) };
  const trial = await writeImage({ ...slim, manifest: traceable }, workspace.newPath(), workspace.signal);
  workspace.log("Checking that the slim image does the same.");
  const failing = 'The slim image fails where the whole one works: list the files that it lacks in "keep".';
  const after = await observe(trial.path, { ...run, port: before.port }, guests, failing, workspace);
  if (after.status !== before.status) {
    throw new UnikilnError("bad_response", `${failing} Its status is ${after.status}, not ${before.status}.`);
  }

  const removed = partsOf(root, (node) => isFile(node) && !kept.has(node));
  workspace.log(
    `Slimming removed ${totalOf(removed, "files")} files, of ${sizeText(totalOf(removed, "bytes"))}.`,
  );
  if (traceable.variant !== manifest.variant || settings.compress)
    return {
      ...(await writeImage(await compressed(slim, settings, workspace), output, workspace.signal)),
      removed,
    };
  await copyAtomically(trial.path, output);
  return { ...trial, path: output, removed };
}
