/** The processes that a test's service has started. */
import { execFileSync } from "node:child_process";
import { expect } from "vitest";
import { eventually } from "../../../api/test/jobs.ts";

export interface Process {
  pid: number;
  parent: number;
  /** With the start time, so that it names one process even if the id is used again. */
  identity: string;
  command: string;
}

function living(): Process[] {
  const table = execFileSync("ps", ["-eww", "-o", "pid=,ppid=,stat=,lstart=,args="], {
    encoding: "utf8",
    env: { ...process.env, LC_ALL: "C" },
    maxBuffer: 2 ** 26,
  });
  return [...table.matchAll(/^ *(\d+) +(\d+) +[^Z\s]\S* +(.{24}) (.*)$/gm)].map(
    ([, pid, parent, started, command = ""]) => ({
      pid: Number(pid),
      parent: Number(parent),
      identity: `${pid} ${started}`,
      command,
    }),
  );
}

export function descendants(pid: number, all = living()): Process[] {
  return all
    .filter(({ parent }) => parent === pid)
    .flatMap((child) => [child, ...descendants(child.pid, all)]);
}

/** Waits for a descendant whose command line matches, and is not `other`. */
export function findProcess(pid: number, pattern: RegExp, other?: Process) {
  return eventually(() => {
    const found = descendants(pid).find((each) => pattern.test(each.command) && each.pid !== other?.pid);
    if (!found) throw new Error(`No process matches ${pattern}.`);
    return found;
  });
}

export function survivors(processes: Process[]) {
  const alive = new Set(living().map(({ identity }) => identity));
  return processes.filter(({ identity }) => alive.has(identity)).map(({ command }) => command);
}

export function allEnd(processes: Process[]) {
  expect(processes).not.toEqual([]);
  return eventually(() => expect(survivors(processes)).toEqual([]));
}
