/** Saves a result's flame graphs: the difference of two builds, or else one for each target that was profiled. */
import { mkdtemp, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { format, join, parse } from "node:path";
import type { ResultSummary } from "../../core/api.ts";
import { treeOf } from "../../core/flame-graph.ts";
import { diffProfiles } from "../../core/profile-diff.ts";
import { legendOf, profilesOf } from "../../core/profile-text.ts";
import { targetLabel } from "../../core/summary.ts";
import { fileError } from "../files/file-error.ts";
import { note } from "../terminal.ts";
import { drawFlameGraph } from "./flame-graph.ts";

interface Graph {
  /** As the subject of a sentence. */
  description: string;
  /** What it adds to the file's name. */
  suffix: string;
  svg: string;
}

function graphsOf(name: string, result: ResultSummary): Graph[] {
  const diff = diffProfiles(result);
  if (diff) {
    const svg = drawFlameGraph(diff.root, `${name}, against its base`);
    return [{ description: "The differential flame graph", suffix: "", svg }];
  }
  return profilesOf(result)
    .filter(([, { stacks }]) => stacks.length > 0)
    .map(([target, profile]) => ({
      description: `${targetLabel(target)}: the flame graph`,
      suffix: `-${target}`,
      svg: drawFlameGraph(treeOf(profile.stacks), `${name}: ${targetLabel(target)}`, legendOf(profile)),
    }));
}

/** With no path, they go to a new temporary folder. A file that cannot be written changes no verdict. */
export async function saveFlameGraphs(
  name: string,
  result: ResultSummary,
  chosenPath?: string,
): Promise<void> {
  let [common, path] = [chosenPath, chosenPath];
  try {
    for (const { description, suffix, svg } of graphsOf(name, result)) {
      common ??= join(await mkdtemp(join(tmpdir(), "unikiln-graphs-")), "flame-graph.svg");
      const { dir, name: stem, ext } = parse(common);
      path = format({ dir, name: stem + suffix, ext });
      await writeFile(path, svg);
      note(`${description} is in ${path}`);
    }
  } catch (error) {
    const { message } = fileError(error, "write", path ?? tmpdir()) as Error;
    note(`Warning: The flame graph was not saved. ${message}`);
  }
}
