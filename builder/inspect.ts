// Describes a finished image, of this version or an earlier one: its settings and sizes, or its bill of materials.

import { type FileHandle, open } from "node:fs/promises";
import { UnikilnError } from "../core/errors.ts";
import { readImageLayout } from "../core/image.ts";
import { type Inspection, inspect, readKernelFacts } from "../core/inspection.ts";
import { Sbom } from "../core/sbom.ts";
import { packageVersion, sbomToolPath } from "../host/paths.ts";
import { readerOf } from "../host/read-at.ts";
import { shareFile } from "../host/sandbox.ts";
import { requireBuilt } from "../host/tools.ts";
import { givenFile, runOnUnpacked, UNPACKED_ROOT } from "../host/unpacked.ts";
import { partsOf } from "./contents.ts";
import { listRoot } from "./erofs/read.ts";
import { sha256Of } from "./output.ts";
import { readPackageLists } from "./package-lists.ts";

const SCAN_TIMEOUT_MS = 300_000;

async function using<T>(opening: Promise<FileHandle>, work: (file: FileHandle) => Promise<T>): Promise<T> {
  const file = await opening;
  return work(file).finally(() => file.close());
}

export function inspectImage(path: string): Promise<Inspection> {
  return using(open(path), async (file) => {
    const read = readerOf(file);
    const contents = partsOf(await listRoot(read, (await readImageLayout(read)).root));
    return inspect(read, { sha256: await sha256Of(path), bytes: (await file.stat()).size, contents });
  });
}

/** `name` is what the document calls the image. The same image and name always give the same document. */
export function sbomOf(path: string, name: string, signal?: AbortSignal): Promise<Sbom> {
  return using(open(path), async (file) => {
    const read = readerOf(file);
    const layout = await readImageLayout(read);
    const input = JSON.stringify({
      root: UNPACKED_ROOT,
      name,
      sha256: await sha256Of(path),
      unikiln: packageVersion,
      variant: layout.manifest.variant,
      kernelVersion: (await readKernelFacts(read)).kernelVersion,
      program: layout.manifest.program,
      lists: await readPackageLists(read, layout),
    });
    const { exitCode, timedOut, stdout, stderr } = await using(
      shareFile(requireBuilt(sbomToolPath, "The scanner of packages")),
      (tool) =>
        runOnUnpacked({ file, ...layout }, [givenFile(0)], [tool], {
          input,
          signal,
          timeoutMs: SCAN_TIMEOUT_MS,
        }),
    );
    if (exitCode === 0) return Sbom.parse(JSON.parse(stdout));
    const why = timedOut ? "it took over five minutes" : stderr.trim().slice(-500);
    throw new UnikilnError("invalid_image", `The image's packages cannot be listed: ${why}`);
  });
}
