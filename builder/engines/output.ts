// The tar archive that an engine writes.

import { open } from "node:fs/promises";
import { scan } from "../../client/files/scan.ts";
import { type Folder, newFolder } from "../../client/files/tree.ts";
import { Budget } from "../archives/budget.ts";
import { fileVisitor } from "../archives/entry.ts";
import { readTar } from "../archives/tar.ts";
import { sha256Of } from "../output.ts";
import { type EngineJob, imageLabel } from "./engine.ts";

/** Lends `write` a descriptor of a new file. */
export async function withNewFile<T>(path: string, write: (descriptor: number) => Promise<T>): Promise<T> {
  const file = await open(path, "wx");
  return write(file.fd).finally(() => file.close());
}

export async function readOutput(path: string, job: EngineJob): Promise<{ files: Folder; digest: string }> {
  job.workspace.log("Reading the image's files.");
  const [files, budget] = [newFolder(), new Budget(imageLabel(job))];
  await readTar(scan(path, undefined), fileVisitor(files, budget), budget, job.workspace);
  return { files, digest: await sha256Of(path) };
}
