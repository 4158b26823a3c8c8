/** What a process has used, from /proc. Each answer is 0 once the process has gone. */
import { readFileSync } from "node:fs";

/** Linux reports processor time in hundredths of a second, whatever its own tick. */
export const MS_PER_TICK = 10;

function read(pid: number, name: string): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, "utf8");
  } catch {
    return "";
  }
}

export function processorMs(pid: number): number {
  // The name, in brackets, may hold spaces. User and system time are the 12th and 13th fields after it.
  const [user = 0, system = 0] = read(pid, "stat")
    .replace(/^.*\) /s, "")
    .split(" ")
    .slice(11, 13)
    .map(Number);
  return (user + system) * MS_PER_TICK;
}

/** How much of the process's writable mapping of exactly `mappingBytes` is in memory. */
export function residentBytes(pid: number, mappingBytes: number): number {
  const mapping = new RegExp(` rw-p .*\\nSize: +${mappingBytes / 1024} kB\\n(?:.*\\n)*?Rss: +(\\d+) kB`);
  return Number(mapping.exec(read(pid, "smaps"))?.[1] ?? 0) * 1024;
}
