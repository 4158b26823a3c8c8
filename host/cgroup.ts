/**
 * A control group of our own, with a limit on memory, as a container has. It is made as near to this process's own group
 * as Linux allows. With version 1 of cgroups that is beneath it, in each hierarchy. With version 2, where a group that
 * has processes cannot hand controllers down, it is beneath the nearest ancestor that does.
 */
import { randomUUID } from "node:crypto";
import { accessSync, constants, existsSync, readFileSync } from "node:fs";
import { mkdir, rmdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { UnikilnError } from "../core/errors.ts";
import type { Command } from "./child.ts";

const ROOT = "/sys/fs/cgroup";
/** Those of version 1 that account for a program's work. */
const CONTROLLERS = ["memory", "cpu", "cpuacct", "pids"];
const REMOVAL_TRIES = 100;

// Arguments: the groups, `--`, the command.
const JOIN = 'set -e; while [ "$1" != -- ]; do echo $$ >"$1/cgroup.procs"; shift; done; shift; exec "$@"';

function isWritable(folder: string): boolean {
  try {
    accessSync(join(folder, "cgroup.procs"), constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

function handsDownMemory(folder: string): boolean {
  const file = join(folder, "cgroup.subtree_control");
  return existsSync(file) && /\bmemory\b/.test(readFileSync(file, "utf8"));
}

/** Where a group would be made: one folder for each hierarchy. Empty if this user cannot make one. */
export function cgroupParents(): string[] {
  const own = [...readFileSync("/proc/self/cgroup", "utf8").matchAll(/^\d+:([^:]*):(.*)$/gm)];
  const legacy = own.filter(([, names = ""]) => names.split(",").some((it) => CONTROLLERS.includes(it)));
  if (legacy.some(([, names]) => names === "memory")) {
    const folders = legacy.map(([, names = "", path = ""]) => join(ROOT, names, path));
    return folders.every(isWritable) ? folders : [];
  }
  let folder = join(ROOT, own.find(([, names]) => names === "")?.[2] ?? "");
  while (folder.startsWith(ROOT) && !handsDownMemory(folder)) folder = dirname(folder);
  return folder.startsWith(ROOT) && isWritable(folder) ? [folder] : [];
}

export function requireCgroups(): string[] {
  const parents = cgroupParents();
  if (parents.length > 0) return parents;
  throw new UnikilnError(
    "missing_tool",
    "The container target needs a cgroup, and this user cannot make one. Run as root, or under " +
      "`systemd-run --user --scope`, or use the native target.",
  );
}

export class Cgroup {
  private constructor(readonly folders: string[]) {}

  static async create(memoryBytes: number): Promise<Cgroup> {
    const name = `unikiln-${randomUUID()}`;
    const group = new Cgroup(requireCgroups().map((parent) => join(parent, name)));
    // Swap would let a program exceed the limit, and a guest has none.
    const limits = {
      "memory.max": memoryBytes,
      "memory.swap.max": 0,
      "memory.limit_in_bytes": memoryBytes,
      "memory.memsw.limit_in_bytes": memoryBytes,
    };
    try {
      for (const folder of group.folders) {
        await mkdir(folder);
        for (const [file, value] of Object.entries(limits))
          if (existsSync(join(folder, file))) await writeFile(join(folder, file), String(value));
      }
      return group;
    } catch (error) {
      await group.close();
      throw error;
    }
  }

  /** The command that runs `command` inside. */
  enter(command: Command): Command {
    return ["/bin/sh", "-c", JOIN, "sh", ...this.folders, "--", ...command];
  }

  /** Processes that were killed take a moment to leave. */
  async close(): Promise<void> {
    for (const folder of this.folders) {
      for (let tries = 0; tries < REMOVAL_TRIES && existsSync(folder); tries++)
        await rmdir(folder).catch(() => sleep(50));
    }
  }
}
