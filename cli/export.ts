import { Readable } from "node:stream";
import { createGzip } from "node:zlib";
import { type Command, Option } from "commander";
import { checkOutput, sha256Of, writeAtomically } from "../builder/output.ts";
import { note, print } from "../client/terminal.ts";
import { invalidConfig } from "../core/errors.ts";
import type { Content } from "../formats/disk/content.ts";
import { BootParameter } from "../formats/disk/grub.ts";
import { EXPORT_FORMATS, ExportFormat, exportDisk } from "../formats/disk/index.ts";
import { readBootLoader } from "../host/boot-loader.ts";
import { readerOf } from "../host/read-at.ts";
import { solo5Executable } from "../runner/hypervisors/solo5-hvt.ts";
import { withImage } from "../runner/image.ts";
import { parseBy, untilInterrupted } from "./run-options.ts";

interface Options {
  format: ExportFormat | "solo5";
  output: string;
  parameter?: string[];
}

function streamOf(content: Content): Readable {
  return Readable.from(content.chunks(), { objectMode: false });
}

function write(
  path: string,
  { format, output, parameter = [] }: Options,
  signal: AbortSignal,
): Promise<void> {
  return withImage(path, async ({ file }) => {
    await checkOutput(output, [path]);
    if (format === "solo5") {
      if (parameter.length > 0)
        throw invalidConfig("A file for Solo5 holds no parameters. Give them to solo5-hvt, after the file.");
      await writeAtomically(output, streamOf(await solo5Executable(readerOf(file))), signal);
      note("For solo5-hvt:");
      return print(output);
    }
    const { label, isZipped } = EXPORT_FORMATS[format];
    const [loader, sha256] = [await readBootLoader(), await sha256Of(path)];
    const disk = await exportDisk({ image: readerOf(file), sha256, loader, format, parameters: parameter });
    const bytes = streamOf(disk);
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
      new Option("--format <name>", "gce is disk.raw in a tar.gz, and solo5 is an executable for solo5-hvt")
        .choices([...ExportFormat.options, "solo5"])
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
