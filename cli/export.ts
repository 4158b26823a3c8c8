import { Readable } from "node:stream";
import { createGzip } from "node:zlib";
import { type Command, Option } from "commander";
import { checkOutput, sha256Of, writeAtomically } from "../builder/output.ts";
import { note, print } from "../client/terminal.ts";
import { BootParameter } from "../formats/disk/grub.ts";
import { EXPORT_FORMATS, ExportFormat, exportDisk } from "../formats/disk/index.ts";
import { readBootLoader } from "../host/boot-loader.ts";
import { readerOf } from "../host/read-at.ts";
import { withImage } from "../runner/image.ts";
import { parseBy, untilInterrupted } from "./run-options.ts";

interface Options {
  format: ExportFormat;
  output: string;
  parameter?: string[];
}

function write(
  path: string,
  { format, output, parameter = [] }: Options,
  signal: AbortSignal,
): Promise<void> {
  return withImage(path, async ({ file }) => {
    await checkOutput(output, [path]);
    const { label, isZipped } = EXPORT_FORMATS[format];
    const [loader, sha256] = [await readBootLoader(), await sha256Of(path)];
    const disk = await exportDisk({ image: readerOf(file), sha256, loader, format, parameters: parameter });
    const bytes = Readable.from(disk.chunks(), { objectMode: false });
    await writeAtomically(output, isZipped ? bytes.compose(createGzip()) : bytes, signal);
    note(`${label}, for BIOS and UEFI:`);
    print(output);
  });
}

export function register(program: Command): void {
  program
    .command("export")
    .description("make a bootable disk of an image")
    .argument("<image>", "an image from `unikiln build`")
    .addOption(
      new Option("--format <name>", "gce is disk.raw in a tar.gz")
        .choices(ExportFormat.options)
        .default("raw"),
    )
    .requiredOption("-o, --output <file>", "where to write it")
    .option(
      "--parameter <word>",
      "add to the kernel's command line, such as ip=... or env.NAME=VALUE (repeatable)",
      (word: string, previous: string[] = []) => [...previous, parseBy(BootParameter)(word)],
    )
    .action((path: string, options: Options) => untilInterrupted((signal) => write(path, options, signal)));
}
