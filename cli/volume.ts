/** `unikiln volume`, and the `-v` of `unikiln run`. */
import { type Command, InvalidArgumentError } from "commander";
import { note, print, printJson } from "../client/terminal.ts";
import { sizeText } from "../core/build.ts";
import { UnikilnError } from "../core/errors.ts";
import { RUN_SETTINGS } from "../core/settings/index.ts";
import { DEFAULT_VOLUME_MIB, MountPath } from "../core/volumes.ts";
import type { VolumeMount } from "../runner/volumes/attach.ts";
import {
  createVolume,
  listVolumes,
  MAX_LABEL_BYTES,
  removeVolume,
  resizeVolume,
} from "../runner/volumes/manage.ts";
import { fileOf, withVolume } from "../runner/volumes/volume.ts";
import { untilInterrupted } from "./run-options.ts";
import { checkFlag, flagParser } from "./setting-flags.ts";
import { printTable } from "./table.ts";

const VOLUME_HELP = "a name, or with a slash the path of a file";

/** Reads `VOLUME:/PATH[:ro]`. A file's own path may hold colons. */
export function collectMount(text: string, previous: VolumeMount[] = []): VolumeMount[] {
  const [, source, path, mode] = /^(.+):(\/[^:]*)(?::(ro|rw))?$/s.exec(text) ?? [];
  if (!source)
    throw new InvalidArgumentError("Write it as NAME:/PATH or ./FILE:/PATH, with :ro after it or not.");
  return [...previous, { source, path: checkFlag(MountPath, path), isReadOnly: mode === "ro" }];
}

const parseSize = flagParser(RUN_SETTINGS.volumeMib);

function parseLabel(text: string): string {
  if (/^[\w.-]+$/.test(text) && text.length <= MAX_LABEL_BYTES) return text;
  throw new InvalidArgumentError(`It must be up to ${MAX_LABEL_BYTES} letters, digits, '_', '.' and '-'.`);
}

async function create(volume: string, { size, label }: { size: number; label?: string }): Promise<void> {
  if (!(await createVolume(volume, size, label))) {
    const remedy = "Choose another name, or remove it first with `unikiln volume rm`.";
    throw new UnikilnError("conflict", `${volume} exists already, and is unchanged. ${remedy}`);
  }
  note(`Created a volume of ${size} MiB.`);
  print(fileOf(volume));
}

async function list({ json }: { json?: true }): Promise<void> {
  const volumes = await listVolumes();
  if (json) return printJson(volumes);
  if (volumes.length === 0) return note("There are no named volumes. `unikiln run -v NAME:/PATH` makes one.");
  const rows = [
    ["NAME", "SIZE", "ON DISK", "IN USE", "FILE"],
    ...volumes.map((it) => [
      it.name,
      sizeText(it.bytes),
      sizeText(it.hostBytes),
      it.inUse ? "yes" : "no",
      it.path,
    ]),
  ];
  printTable(rows);
}

/** A place in a volume is `NAME:PATH` or `./FILE:/PATH`. */
function inVolume(text: string): { volume: string; path: string } | undefined {
  const [, volume, path = ""] = /^([^/:]+):(.*)$/s.exec(text) ?? /^(.+?):(\/.*|)$/s.exec(text) ?? [];
  return volume ? { volume, path: path.startsWith("/") ? path : `/${path}` } : undefined;
}

async function copy(source: string, destination: string, signal: AbortSignal): Promise<void> {
  const [from, to] = [inVolume(source), inVolume(destination)];
  const place = from ?? to;
  if (!place || (from && to)) {
    const example = "as in `unikiln volume cp data:/report.csv .`";
    throw new UnikilnError(
      "invalid_config",
      `Write one of the two as VOLUME:/PATH, and the other as a path of this machine, ${example}.`,
    );
  }
  const args = from ? ["get", place.path, destination] : ["put", source, place.path];
  const notes = await withVolume(place.volume, from ? "read" : "write", (volume) =>
    volume.tool(args, signal),
  );
  if (notes) note(notes);
}

export function register(program: Command): void {
  const volume = program.command("volume").description("manage volumes, whose data outlives a guest");
  volume
    .command("create")
    .description("make an empty volume, which is a plain ext4 image")
    .argument("<volume>", VOLUME_HELP)
    .option("--size <size>", "its size in MiB, or as in 64M or 10G", parseSize, DEFAULT_VOLUME_MIB)
    .option("--label <label>", "what a kernel's command line calls it (default: its name)", parseLabel)
    .action(create);
  volume.command("ls").description("list the named volumes").option("--json", "print JSON").action(list);
  volume
    .command("rm")
    .description("delete volumes, with all their data")
    .argument("<volume...>", VOLUME_HELP)
    .action(async (names: string[]) => {
      for (const name of names) await removeVolume(name).then(() => note(`Removed ${name}.`));
    });
  volume
    .command("resize")
    .description("make a volume larger or smaller")
    .argument("<volume>", VOLUME_HELP)
    .requiredOption("--size <size>", "its new size in MiB, or as in 64M or 10G", parseSize)
    .action((name: string, { size }: { size: number }) =>
      untilInterrupted((signal) =>
        resizeVolume(name, size, signal).then(() => note(`${name} now has ${size} MiB.`)),
      ),
    );
  volume
    .command("cp")
    .description("copy a file or a folder into or out of a volume")
    .argument("<source>", "a path, or VOLUME:/PATH; FOLDER/. stands for a folder's contents")
    .argument("<destination>", "VOLUME:/PATH, or a path")
    .action((source: string, destination: string) =>
      untilInterrupted((signal) => copy(source, destination, signal)),
    );
}
