/** `unikiln inspect`. */
import { basename } from "node:path";
import type { Command } from "commander";
import { inspectImage, sbomOf } from "../builder/inspect.ts";
import { print, printJson } from "../client/terminal.ts";
import { sizeText } from "../core/build.ts";
import { describeSettings, type Inspection, spaceOf } from "../core/inspection.ts";
import { withImage } from "../runner/image.ts";
import { locateImage } from "./registry.ts";
import { untilInterrupted } from "./run-options.ts";

interface Options {
  json?: true;
  sbom?: true;
}

const NAME_WIDTH = 16;

/** A value's own line breaks are spelt out, so that it cannot pass for another row. */
const oneLine = (text: string): string => text.replaceAll("\n", "\\n");

function printInspection(image: string, inspection: Inspection): void {
  const { sha256, bytes, variant, kernelVersion, manifest } = inspection;
  const rows: [string, string[]][] = [
    ["Image", [`${image}, ${sizeText(bytes)}`]],
    ["SHA-256", [sha256]],
    ["Kernel", [`${variant}, version ${kernelVersion}`]],
    ...describeSettings(manifest),
  ];
  for (const [name, lines] of rows)
    for (const [index, line] of lines.entries())
      print(`${(index ? "" : name).padEnd(NAME_WIDTH)}${oneLine(line)}`);
  print("\nWhat takes the space:");
  for (const share of spaceOf(bytes, inspection).sort((a, b) => b.bytes - a.bytes)) {
    const percent = `${Math.round((100 * share.bytes) / bytes)}%`;
    const files = (share.files ?? 0) > 1 ? ` (${share.files} files)` : "";
    print(`${sizeText(share.bytes).padStart(11)}${percent.padStart(6)}  ${oneLine(share.name)}${files}`);
  }
}

async function inspect(image: string, { json, sbom }: Options, signal: AbortSignal): Promise<void> {
  const path = await locateImage(image, signal);
  // This says why, if the file is no image.
  await withImage(path, async () => {});
  if (sbom) printJson(await sbomOf(path, path === image ? basename(path) : image, signal));
  else if (json) printJson(await inspectImage(path));
  else printInspection(image, await inspectImage(path));
}

export function register(program: Command): void {
  program
    .command("inspect")
    .description("show an image's settings, its kernel and what takes its space")
    .argument("<image>", "an image from `unikiln build`, or a reference to one")
    .option("--json", "print JSON")
    .option("--sbom", "print its packages and the kernel's crates instead, as CycloneDX JSON")
    .action((image: string, options: Options) =>
      untilInterrupted((signal) => inspect(image, options, signal)),
    );
}
