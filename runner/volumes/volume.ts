/**
 * A volume's file, held under its lock. A writer excludes everyone, and readers exclude writers.
 *
 * The lock is `flock` on the open file. A hypervisor inherits that, so the lock lasts as long as the guest does, and
 * needs no cleaning up after a crash.
 */
import { constants } from "node:fs";
import { type FileHandle, open, stat } from "node:fs/promises";
import { join, resolve } from "node:path";
import { UnikilnError } from "../../core/errors.ts";
import { FIRST_EXTRA_FD, runChild } from "../../host/child.ts";
import { unikilnHome, volumeToolPath } from "../../host/paths.ts";
import { descriptorPath } from "../../host/sandbox.ts";
import { requireBuilt, requireTool } from "../../host/tools.ts";

export const NAMED_SUFFIX = ".ext4";
const NAME = /^[A-Za-z0-9][\w.-]{0,127}$/;
const LOCK_IS_HELD = 75;
/** The tool's status when its message is about the volume, and lacks a subject. */
const VOLUME_AT_FAULT = 2;

export type Access = "read" | "write";

export function volumesFolder(): string {
  return join(unikilnHome(), "volumes");
}

export function isNamed(volume: string): boolean {
  return !volume.includes("/");
}

/** `volume` is a name, or with a slash the path of a file. */
export function fileOf(volume: string): string {
  if (!isNamed(volume)) return resolve(volume);
  if (NAME.test(volume)) return join(volumesFolder(), `${volume}${NAMED_SUFFIX}`);
  const rule = "A name is up to 128 letters, digits, '_', '.' and '-', and starts with a letter or a digit.";
  throw new UnikilnError(
    "invalid_config",
    `"${volume}" is no name for a volume. ${rule} A file's path needs a slash, as in ./data.ext4.`,
  );
}

function unopenable(volume: string, { code }: NodeJS.ErrnoException): UnikilnError {
  if (code === "ENOENT") {
    const remedy = "Make it with `unikiln volume create`.";
    return new UnikilnError("not_found", `There is no volume ${volume}. ${remedy}`);
  }
  if (code !== "EISDIR")
    return new UnikilnError("forbidden", `The volume ${volume} cannot be opened (${code}).`);
  const remedy = "Make one with `unikiln volume create`, and fill it with `unikiln volume cp`.";
  return new UnikilnError("invalid_config", `${volume} is not a file, as a volume is. ${remedy}`);
}

export class Volume {
  /** As the user wrote it. */
  readonly name: string;
  readonly file: FileHandle;

  constructor(name: string, file: FileHandle) {
    this.name = name;
    this.file = file;
  }

  /** Throws `conflict` if the volume is in use in a way that excludes this one. */
  static async open(name: string, access: Access): Promise<Volume> {
    const volume = await Volume.openUnlocked(name, access);
    try {
      // A resize puts another file in its place, which may have happened in between.
      const isLocked = await volume.tryLock(access);
      if (isLocked && (await stat(fileOf(name))).ino === (await volume.file.stat()).ino) return volume;
      const remedy = "Stop the guest or the command that has it, or use another volume.";
      throw new UnikilnError("conflict", `The volume ${name} is in use. ${remedy}`);
    } catch (error) {
      await volume.close();
      throw error;
    }
  }

  static async openUnlocked(name: string, access: Access): Promise<Volume> {
    const path = fileOf(name);
    const refuse = (error: NodeJS.ErrnoException): never => {
      throw unopenable(name, error);
    };
    if (!(await stat(path).catch(refuse)).isFile()) refuse({ name, message: "", code: "EISDIR" });
    return new Volume(
      name,
      await open(path, access === "write" ? constants.O_RDWR : constants.O_RDONLY).catch(refuse),
    );
  }

  async tryLock(access: Access): Promise<boolean> {
    const flags = [
      access === "write" ? "--exclusive" : "--shared",
      "--nonblock",
      `--conflict-exit-code=${LOCK_IS_HELD}`,
    ];
    const { exitCode, stderr } = await runChild([requireTool("flock"), ...flags, `${FIRST_EXTRA_FD}`], {
      extra: [this.file.fd],
    });
    if (exitCode === 0 || exitCode === LOCK_IS_HELD) return exitCode === 0;
    throw new UnikilnError("unavailable", `The volume ${this.name} cannot be locked: ${stderr.trim()}`);
  }

  /** Runs a command of kernel/volume-tool, and gives what it printed. A file among the arguments is passed open. */
  async tool(args: (string | FileHandle)[], signal?: AbortSignal): Promise<string> {
    const files = [this.file, ...args.filter((it) => typeof it !== "string")];
    const words = [this.file, ...args].map((it) =>
      typeof it === "string" ? it : descriptorPath(FIRST_EXTRA_FD + files.indexOf(it)),
    );
    const program = requireBuilt(volumeToolPath, "The tool for volumes");
    const { exitCode, stdout, stderr } = await runChild([program, ...words], {
      extra: files.map(({ fd }) => fd),
      signal,
    });
    if (exitCode === 0) return `${stdout}${stderr}`.trim();
    const subject = exitCode === VOLUME_AT_FAULT ? `The volume ${this.name} ` : "";
    throw new UnikilnError(
      "invalid_config",
      `${subject}${stderr.trim() || "The tool for volumes was killed"}.`,
    );
  }

  /** Throws if it is damaged or has features that we lack. Gives whether its last guest stopped cleanly. */
  async check(): Promise<boolean> {
    return (await this.tool(["check"])) === "clean";
  }

  close(): Promise<void> {
    return this.file.close();
  }
}

export async function withVolume<T>(
  name: string,
  access: Access,
  work: (volume: Volume) => Promise<T>,
): Promise<T> {
  const volume = await Volume.open(name, access);
  return work(volume).finally(() => volume.close());
}
