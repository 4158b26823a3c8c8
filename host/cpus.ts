/** The host's processors: what they are, how busy, and how a guest and its generator share them out. */
import { readFileSync } from "node:fs";
import { type Command, runChecked } from "./child.ts";
import { requireTool } from "./tools.ts";
import { MS_PER_TICK } from "./usage.ts";

export interface CpuPlan {
  guest: number[];
  /** The same as `guest` only on a machine with one core. */
  generator: number[];
}

const MAX_GENERATOR_CORES = 3;

function field(path: string, name: string): string | undefined {
  return new RegExp(`^${name}\\s*:\\s*(.*)$`, "m").exec(readFileSync(path, "utf8"))?.[1];
}

export function cpuFlags(): string[] {
  return field("/proc/cpuinfo", "flags")?.split(" ") ?? [];
}

export function hasCpuFlag(flag: string): boolean {
  return cpuFlags().includes(flag);
}

/** Reads Linux's "0-2,5". */
export function parseCpuList(text: string): number[] {
  return text.split(",").flatMap((range) => {
    const [first = 0, last = first] = range.split("-").map(Number);
    return Array.from({ length: last - first + 1 }, (_, index) => first + index);
  });
}

/** Read once, since {@link whilePinned} narrows it. */
const allowedCpus = parseCpuList(field("/proc/self/status", "Cpus_allowed_list") ?? "0");

function coreOf(cpu: number): string {
  try {
    return readFileSync(`/sys/devices/system/cpu/cpu${cpu}/topology/thread_siblings_list`, "utf8");
  } catch {
    return String(cpu);
  }
}

/**
 * Uses one thread of each core, since siblings slow each other. The guest gets one for each vCPU and, if two
 * are then left, one for the hypervisor's device thread. It takes the last cores,
 * because the first serves most interrupts.
 */
export function planCpus(
  cpus: number[] = allowedCpus,
  core: (cpu: number) => string = coreOf,
  vcpus = 1,
): CpuPlan {
  const names = cpus.map(core);
  const cores = cpus.filter((_, index) => names.indexOf(names[index] ?? "") === index);
  const usable = cores.length > 1 ? cores : cpus;
  const wanted = vcpus + (usable.length >= vcpus + 3 ? 1 : 0);
  const guest = usable.slice(-Math.max(1, Math.min(wanted, usable.length - 1)));
  const generator = usable.slice(0, -guest.length).slice(-MAX_GENERATOR_CORES);
  return { guest, generator: generator.length > 0 ? generator : guest };
}

/** For a run that makes no load. The runner only waits, so it gives up its core if a vCPU would otherwise have none. */
export function withoutLoad({ guest, generator }: CpuPlan, vcpus: number): CpuPlan {
  return { guest: guest.length < vcpus ? [...new Set([...generator, ...guest])] : guest, generator };
}

/** The command that runs `command` on those processors alone. */
export function pinned(command: Command, cpus: number[] | undefined): Command {
  return cpus ? [requireTool("taskset"), "--cpu-list", cpus.join(","), ...command] : command;
}

/** Keeps this process's main thread on those processors while `work` runs. */
export async function whilePinned<T>(cpus: number[], work: () => Promise<T>): Promise<T> {
  const pin = (list: number[]): Promise<string> =>
    runChecked([requireTool("taskset"), "--pid", "--cpu-list", list.join(","), String(process.pid)]);
  await pin(cpus);
  return work().finally(() => pin(allowedCpus));
}

export function cpuModel(): string {
  return field("/proc/cpuinfo", "model name") ?? process.arch;
}

/** On x86, Linux derives BogoMIPS from the TSC: two for each MHz. "cpu MHz" follows frequency scaling. */
export function tscKhz(): number | undefined {
  const bogomips = Number(field("/proc/cpuinfo", "bogomips"));
  return process.arch === "x64" && bogomips > 0 ? Math.round(bogomips * 500) : undefined;
}

export interface CpuTimes {
  /** Spent on running processes. */
  busyMs: number;
  /** Spent on the kernel's deferred work, which is mostly packets. */
  softirqMs: number;
  /** Taken away by the machine's own hypervisor. */
  stolenMs: number;
}

/** The totals of those processors since the machine started. */
export function cpuTimes(cpus: number[]): CpuTimes {
  const rows = readFileSync("/proc/stat", "utf8").split("\n");
  const times = { busyMs: 0, softirqMs: 0, stolenMs: 0 };
  for (const cpu of cpus) {
    const columns = rows.find((row) => row.startsWith(`cpu${cpu} `))?.split(" ") ?? [];
    const [, user = 0, nice = 0, system = 0, , , , softirq = 0, steal = 0] = columns.map(Number);
    times.busyMs += MS_PER_TICK * (user + nice + system);
    times.softirqMs += MS_PER_TICK * softirq;
    times.stolenMs += MS_PER_TICK * steal;
  }
  return times;
}
