// Measures a sandbox from outside. Its processes come and go, so whatever cannot be read counts as nothing.

import { readdirSync, readFileSync, readlinkSync, statSync } from "node:fs";

export interface Usage {
  threads: number;
  memoryBytes: number;
  /** Files that are deleted but still open, which `du` does not see. */
  namelessBytes: number;
}

function attempt<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

function textOf(path: string): string {
  return attempt(() => readFileSync(path, "latin1")) ?? "";
}

function sumOf(text: string, ...fields: string[]): number {
  return fields.reduce(
    (sum, name) => sum + Number(new RegExp(`^${name}:\\s*(\\d+)`, "m").exec(text)?.[1] ?? 0),
    0,
  );
}

/** `root` is the path by which this process sees the sandbox's root folder, which has a /proc and a /.sandbox. */
export function measureSandbox(root: string, memoryLimitBytes: number): Usage {
  const usage = { threads: 0, memoryBytes: 0, namelessBytes: 0 };
  // Until the sandbox has changed its root, this is the machine's own /proc.
  if (!attempt(() => statSync(`${root}/.sandbox`))) {
    return usage;
  }
  const names = attempt(() => readdirSync(`${root}/proc`)) ?? [];
  const folders = names.filter((name) => /^\d+$/.test(name)).map((name) => `${root}/proc/${name}`);
  for (const folder of folders) {
    const status = textOf(`${folder}/status`);
    usage.threads += sumOf(status, "Threads");
    usage.memoryBytes += 1024 * sumOf(status, "RssAnon", "RssShmem", "VmSwap", "VmPTE");
  }
  // Pages shared after a fork were counted in each process. Sharing them out is slow, so it is done only here.
  if (usage.memoryBytes > memoryLimitBytes) {
    const rollups = folders.map((folder) => textOf(`${folder}/smaps_rollup`));
    usage.memoryBytes =
      1024 * rollups.reduce((sum, text) => sum + sumOf(text, "Pss_Anon", "Pss_Shmem", "SwapPss"), 0);
  }
  const seen = new Set<string>();
  for (const path of folders.flatMap((folder) =>
    (attempt(() => readdirSync(`${folder}/fd`)) ?? []).map((fd) => `${folder}/fd/${fd}`),
  )) {
    const target = attempt(() => readlinkSync(path));
    const stats = target?.endsWith(" (deleted)") ? attempt(() => statSync(path)) : undefined;
    if (!stats || seen.has(`${stats.dev}:${stats.ino}`)) continue;
    seen.add(`${stats.dev}:${stats.ino}`);
    usage[target?.startsWith("/memfd:") ? "memoryBytes" : "namelessBytes"] += stats.blocks * 512;
  }
  return usage;
}
