import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { readImageLayout } from "../../core/image.ts";
import { catalogDir } from "../../host/paths.ts";

export const hello = join(catalogDir, "hello", "hello");

/** A folder that lasts as long as the test, holding `files`. */
export function scratch(files = {}) {
  const folder = mkdtempSync(join(tmpdir(), "unikiln-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
  return folder;
}

export function compile(source, flags) {
  const output = join(scratch(), "program");
  execFileSync("gcc", [...flags, "-x", "c", "-", "-o", output], { input: source });
  return output;
}

export async function openImage(path) {
  const bytes = readFileSync(path);
  const layout = await readImageLayout(async (offset, length) => bytes.subarray(offset, offset + length));
  return { ...layout, erofs: bytes.subarray(layout.root.offset, layout.root.offset + layout.root.bytes) };
}

/** The image's root filesystem, as checked and unpacked by fsck.erofs. */
export async function unpack(path, flags = []) {
  const folder = scratch({ erofs: (await openImage(path)).erofs });
  execFileSync("fsck.erofs", [
    "--preserve-perms",
    ...flags,
    `--extract=${join(folder, "root")}`,
    join(folder, "erofs"),
  ]);
  return join(folder, "root");
}
