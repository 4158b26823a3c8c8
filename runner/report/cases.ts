/** What `unikiln results` runs: each suite on its catalog workloads. */
import type { BuildSettings, RunSettings, SuiteName } from "../../core/config.ts";
import { COUNT_METRIC } from "../../core/result.ts";
import { throughputName } from "../../core/router/curves.ts";
import { MIB } from "../machine.ts";

export interface Case {
  /** `SUITE/ENTRY`, unless a pair has several. */
  name: string;
  entry: string;
  build?: Pick<BuildSettings, "compress">;
  settings: Partial<RunSettings>;
  /** The metrics that get a row, each with the speed-up over Linux that the project aims for under TCG, if any. */
  rows: Record<string, number | null>;
  /** The same, over tuned Linux. */
  tunedGoals?: Record<string, number>;
  /** The most bytes that the unikernel is to take, by metric. */
  limits?: Record<string, number>;
  /** The case that boots the same program, and how many times sooner the restored unikernel is to answer. */
  cold?: { case: string; goal: number };
  /** Metrics of the first target that are shown as a share of another of its own, each with the share aimed for, if any. */
  shares?: [part: string, whole: string, goal?: number][];
  /** It takes long, so it runs only when it is named. */
  isExtra?: boolean;
}

function of(suite: SuiteName, entry: string, rows: Case["rows"], settings: Case["settings"] = {}): Case {
  return { name: `${suite}/${entry}`, entry, settings: { suite, measure: "time", ...settings }, rows };
}

/** A count needs no idle machine, so it is a case apart from the timed one. */
function counted(suite: SuiteName, entry: string, goal: number | null): Case {
  const rows = { [COUNT_METRIC]: goal, program_instructions: null, kernel_instructions: null };
  return { ...of(suite, entry, rows, { measure: "instructions" }), name: `instructions/${entry}` };
}

/** The same case with its files on a fresh volume. */
function onVolume({ entry, settings, name, ...rest }: Case, volume: string): Case {
  const kind = name.startsWith("instructions/") ? "volume-instructions" : "volume";
  return { ...rest, name: `${kind}/${entry}`, entry, settings: { ...settings, volume }, isExtra: true };
}

/** A cold boot, and right after it a restore. */
function starts(entry: string, goal: number): Case[] {
  const rows = { launch_to_answer: null };
  return [of("boot", entry, rows), { ...of("restore", entry, rows), cold: { case: `boot/${entry}`, goal } }];
}

function sized(entry: string, limits?: Case["limits"]): Case {
  return { ...of("memory", entry, { least_memory: null, image_size: null }), limits };
}

function compressed(entry: string, memoryMib: number, imageMib: number): Case {
  const limits = { least_memory: memoryMib * MIB, image_size: imageMib * MIB };
  return { ...sized(entry, limits), name: `compressed/${entry}`, build: { compress: true } };
}

/** These are quick, or close to their goals. */
const MANY = { pairs: 16 };
const SCALED = ["fork", "tcp", "files", "pages"];
const SERVER = { launch_to_answer: null, memory_in_use: null };

export const CASES: Case[] = [
  counted("http", "nginx", 1.8),
  counted("http", "go-http", 1.42),
  counted("http", "python-http", null),
  counted("http", "uring-http", 1),
  counted("redis", "redis", null),
  { ...counted("http-churn", "nginx", null), name: "instructions/nginx-churn" },
  counted("grpc", "go-grpc", null),
  { ...counted("http", "node-http", null), isExtra: true },
  { ...counted("postgres", "postgres", null), isExtra: true },
  of("boot", "hello", { launch_to_start: 22, guest_boot: null }),
  ...starts("python-http", 8),
  ...starts("node-http", 5),
  of("http", "go-http", { requests_per_second: 2.2, ...SERVER }),
  of("http", "nginx", { requests_per_second: 3, ...SERVER }),
  {
    ...of("http", "node-http", { requests_per_second: null, ...SERVER }),
    tunedGoals: { memory_in_use: 1.1 },
  },
  of("http", "python-http", { requests_per_second: null, ...SERVER }),
  of("http", "uring-http", { requests_per_second: 1, ...SERVER }),
  of("http-churn", "go-http", { requests_per_second: 3, requests_per_second_alone: null }),
  of("http-churn", "rust-http", { requests_per_second: 4, requests_per_second_alone: null }),
  of("http-bulk", "nginx", { bytes_per_second: 1.3 }),
  of("redis", "redis", { get_per_second: 2.2, set_per_second: 1.9, ...SERVER }, MANY),
  of("http2", "nginx-h2", { requests_per_second: null, ...SERVER }),
  of("grpc", "go-grpc", { calls_per_second: null, ...SERVER }),
  of("memcached", "memcached", { commands_per_second: null, ...SERVER }),
  of("postgres", "postgres", { transactions_per_second: null, selects_per_second: null, ...SERVER }),
  of("sqlite", "sqlite", { insert_time: 1.3 }),
  onVolume(
    of("disk", "fio", { random_reads: 1.5, synced_writes: 1.5, sequential_read: 1, sequential_write: 1 }),
    "/data",
  ),
  onVolume(of("sqlite", "sqlite", { insert_time: 1.5 }), "/tmp"),
  onVolume(of("postgres", "postgres", { transactions_per_second: 1.5 }), "/tmp"),
  onVolume(counted("disk", "fio", null), "/data"),
  onVolume(counted("sqlite", "sqlite", null), "/tmp"),
  onVolume(counted("postgres", "postgres", null), "/tmp"),
  of("micro", "micro", { getpid: 3, sched_yield: 5, allocation: null, first_write: 8 }, MANY),
  of("stream", "stream", { copy: 1, scale: 1, add: 1, triad: 1 }, MANY),
  {
    ...of("scaling", "scaling", {
      fork_two: 2.2,
      tcp_two: 3.8,
      files_two: 1.9,
      pages_two: 1,
      ...Object.fromEntries(SCALED.map((name) => [`${name}_ratio`, null])),
      ...Object.fromEntries([...SCALED, "exec", "pipe"].map((name) => [`${name}_one`, null])),
    }),
    shares: SCALED.map((name) => [`${name}_two`, `${name}_one`, 1.6]),
  },
  sized("hello", { least_memory: 2 * MIB, image_size: 184 * 1024 }),
  sized("sqlite"),
  sized("nginx", { least_memory: 9 * MIB }),
  sized("redis", { least_memory: 12 * MIB }),
  compressed("nginx", 9, 5.5),
  compressed("redis", 12, 8),
  of(
    "concurrency",
    "guestbook",
    { requests_per_second: null },
    { forms: ["epoll"], levels: [100, 1000, 15_000] },
  ),
  {
    ...of(
      "concurrency",
      "guestbook",
      { requests_per_second: 2 },
      { forms: ["epoll"], connections: 15_000, keepAlive: true, levels: [15_000] },
    ),
    name: "crowd/guestbook",
  },
  of("firewall", "firewall", {
    [throughputName("ports", 0)]: null,
    [throughputName("ports", 5000)]: null,
    [throughputName("addresses", 5000)]: null,
    packets_5000: null,
  }),
  {
    ...of("firewall", "firewall", { throughput_nat: 2, packets_nat: 2 }, { nat: true }),
    name: "nat/firewall",
  },
  {
    ...of("firewall", "firewall", { [COUNT_METRIC]: null }, { measure: "instructions" }),
    name: "instructions/firewall",
  },
  {
    ...of("firewall", "firewall", { [COUNT_METRIC]: 2 }, { measure: "instructions", nat: true }),
    name: "instructions/firewall-nat",
  },
  {
    // A loss of 5% shows only in many pairs, whose points lie close together in time.
    ...of("firewall", "firewall", {}, { targets: ["unikernel"], ruleCounts: [5000], pairs: 40 }),
    name: "flatness/firewall",
    shares: [
      [throughputName("ports", 5000), throughputName("ports", 0), 0.95],
      [throughputName("addresses", 5000), throughputName("addresses", 0), 0.95],
      ["packets_5000", "packets_0"],
    ],
  },
  ...["go-http", "nginx"].map((entry) => ({
    ...of("http", entry, { latency_p99: 1 }, { rate: 400 }),
    name: `latency/${entry}`,
  })),
  {
    ...of(
      "concurrency",
      "guestbook",
      { requests_per_second: null },
      { keepAlive: false, levels: [1000, 15_000] },
    ),
    name: "forms/guestbook",
    isExtra: true,
  },
];
