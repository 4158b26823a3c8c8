/** What `unikiln results` runs: each suite on its catalog workloads. */
import type { RunSettings, SuiteName } from "../../core/config.ts";
import { throughputName } from "../../core/firewall/curves.ts";

export interface Case {
  /** `SUITE/ENTRY`, unless a pair has several. */
  name: string;
  entry: string;
  settings: Partial<RunSettings>;
  /** The metrics that get a row, each with the speed-up over Linux that the project aims for under TCG, if any. */
  rows: Record<string, number | null>;
  /** It takes long, so it runs only when it is named. */
  isExtra?: boolean;
}

function of(suite: SuiteName, entry: string, rows: Case["rows"], settings: Case["settings"] = {}): Case {
  return { name: `${suite}/${entry}`, entry, settings: { suite, ...settings }, rows };
}

const SERVER = { launch_to_answer: null, memory_in_use: null };

export const CASES: Case[] = [
  of("boot", "hello", { launch_to_start: 20, guest_boot: null }),
  of("http", "go-http", { requests_per_second: 2.2, ...SERVER }),
  of("http", "nginx", { requests_per_second: 3, ...SERVER }),
  of("http", "node-http", { requests_per_second: null, ...SERVER }),
  of("http", "python-http", { requests_per_second: null, ...SERVER }),
  of("http-churn", "go-http", { requests_per_second: 3, requests_per_second_alone: null }),
  of("http-churn", "rust-http", { requests_per_second: 4, requests_per_second_alone: null }),
  of("http-bulk", "nginx", { bytes_per_second: 1.3 }),
  of("redis", "redis", { get_per_second: 1.8, set_per_second: 1.8, ...SERVER }),
  of("sqlite", "sqlite", { insert_time: 1.3 }),
  of("micro", "micro", { getpid: 3, sched_yield: 5, allocation: null, first_write: 8 }),
  of("stream", "stream", { copy: null, scale: null, add: null, triad: null }),
  ...["hello", "sqlite", "nginx", "redis"].map((entry) =>
    of("memory", entry, { least_memory: null, image_size: null }),
  ),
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
