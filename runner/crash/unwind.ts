/**
 * A core dump's stack, by elfutils' eu-stack. That follows the unwinding tables which even a stripped library keeps,
 * so it needs no frame pointers. It opens each file by the path that the dump gives, and so runs with the image as its root.
 */
import { realpathSync } from "node:fs";
import type { FileHandle } from "node:fs/promises";
import { dirname } from "node:path";
import { readerOf } from "../../host/read-at.ts";
import { findTool, requireTool } from "../../host/tools.ts";
import { givenFile, runOnUnpacked, UNPACKED_ROOT } from "../../host/unpacked.ts";
import type { Image } from "../image.ts";
import { loadDemangler } from "../profile/demangle.ts";
import { type CoreNotes, mappingAt, readCoreNotes } from "./core-notes.ts";

const MAX_FRAMES = 48;
const TIMEOUT_MS = 60_000;
export const HOST_LOADER = "/lib64/ld-linux-x86-64.so.2";

export interface Frame {
  address: bigint;
  function?: string;
  /** `FILE:LINE`, where there is debugging information. */
  source?: string;
  /** The program or library, and the offset in it. Generated code has neither. */
  file?: string;
  offset?: bigint;
}

export interface Crash extends Omit<CoreNotes, "instruction" | "mappings"> {
  /** Innermost first. It has at least one. */
  frames: Frame[];
}

// Arguments: unshare, the loader and its folder, eu-stack. This machine's files are mounted inside the image's, for
// eu-stack's own libraries and for any debugging symbols that this machine has. Nothing of the image's is loaded.
const UNWIND = `
cd ${UNPACKED_ROOT}
if [ -L etc ]; then rm etc; else rm -rf etc/ld.so.preload; fi
host=/$(mktemp -d .host-XXXXXXXX)
mount -n --rbind / ".$host"
exec "$1" --root=. "$host$2" --inhibit-cache --library-path "$host$3" "$host$4" --core="$host${givenFile(0)}" \\
  --debuginfo-path=":.debug:/usr/lib/debug:$host/usr/lib/debug" --raw --source --inlines -n ${MAX_FRAMES}`;

/** Of the first thread. A frame is a line such as `#1  0x0000000000401136 main`, with its source indented below. */
function parseFrames(text: string): Frame[] {
  const [, thread = ""] = text.split(/^TID \d+:$/m, 2);
  return [...thread.matchAll(/^#\d+ +(0x[0-9a-f]+) ?(.*)(?:\n {4}(.*?:\d+)(?::\d+)?$)?/gm)].map(
    ([, address = "0", name, source]) => ({ address: BigInt(address), function: name || undefined, source }),
  );
}

async function unwind(image: Image, core: FileHandle, signal: AbortSignal | undefined): Promise<Frame[]> {
  const tool = findTool("eu-stack");
  if (!tool) return [];
  const loader = realpathSync(HOST_LOADER);
  const args = [requireTool("unshare"), loader, dirname(loader), realpathSync(tool)];
  const command = ["/bin/sh", "-ec", UNWIND, "sh", ...args];
  // It fails where the stack goes on beyond the dump, and what it has found until then stands.
  return parseFrames((await runOnUnpacked(image, command, [core], { signal, timeoutMs: TIMEOUT_MS })).stdout);
}

/** Where the stack cannot be unwound, the crash still has the file of its instruction. */
export async function examineCore(image: Image, core: FileHandle, signal?: AbortSignal): Promise<Crash> {
  const { instruction, mappings, ...facts } = await readCoreNotes(readerOf(core));
  const [unwound, demangle] = await Promise.all([
    unwind(image, core, signal).catch(() => []),
    loadDemangler(),
  ]);
  const frames = (unwound.length > 0 ? unwound : [{ address: instruction }]).map((frame: Frame): Frame => {
    const mapping = mappingAt(mappings, frame.address);
    return {
      ...frame,
      function: frame.function && demangle(frame.function.replace(/@.*/, "")),
      ...(mapping && { file: mapping.path, offset: frame.address - mapping.start + mapping.offset }),
    };
  });
  return { ...facts, frames };
}
