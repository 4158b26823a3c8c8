/** Loads counter.c into a counted QEMU, and reads how many of the guest's instructions were the program's own. */
import { existsSync } from "node:fs";
import type { FileHandle } from "node:fs/promises";
import { runChild } from "../../host/child.ts";
import { counterPath } from "../../host/paths.ts";
import { descriptorPath, shareCopy, shareFile } from "../../host/sandbox.ts";
import { FD, type Own } from "../hypervisors/hypervisor.ts";

const COUNT_BYTES = 8;
const TRIAL_TIMEOUT_MS = 30_000;

export interface ProgramCounter {
  /** For QEMU's command line. */
  args: string[];
  /** By the descriptor that each is to have. */
  files: Record<number, FileHandle>;
  /** The count since the reset. */
  read(): Promise<number>;
}

const pluginArgs = (plugin: string, count: string): string[] => ["-plugin", `file=${plugin},out=${count}`];

/** A QEMU may be built without plugins, or be too new for this one. Either would refuse to start a guest. */
async function loadsPlugin(qemu: string): Promise<boolean> {
  if (!existsSync(counterPath)) return false;
  const machine = [
    "-machine",
    "none",
    "-nodefaults",
    "-no-user-config",
    "-display",
    "none",
    "-monitor",
    "stdio",
  ];
  const plugin = pluginArgs(counterPath.replaceAll(",", ",,"), "/dev/zero");
  const { exitCode } = await runChild([qemu, ...machine, ...plugin], {
    input: "quit\n",
    timeoutMs: TRIAL_TIMEOUT_MS,
  });
  return exitCode === 0;
}

let trial: Promise<boolean> | undefined;

/** Absent if that QEMU cannot load the plugin. Its counts then have no split. */
export async function openCounter(qemu: string, own: Own): Promise<ProgramCounter | undefined> {
  trial ??= loadsPlugin(qemu);
  if (!(await trial)) return undefined;
  const count = own(await shareCopy(Buffer.alloc(COUNT_BYTES)));
  return {
    args: pluginArgs(descriptorPath(FD.plugin), descriptorPath(FD.programCount)),
    files: { [FD.plugin]: own(await shareFile(counterPath)), [FD.programCount]: count },
    async read() {
      const { buffer } = await count.read(Buffer.alloc(COUNT_BYTES), 0, COUNT_BYTES, 0);
      return Number(buffer.readBigUInt64LE());
    },
  };
}
