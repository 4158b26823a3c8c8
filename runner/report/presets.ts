/** Published experiments, with the cases that come nearest to each and what differs. */

import type { ResultSummary } from "../../core/api.ts";
import { formatComparison, formatMedian, formatPoint } from "../../core/summary.ts";

export interface PresetRow {
  what: string;
  theirs: string;
  /** The case that measures it, and our figure from that case's result. */
  case: string;
  ours(result: ResultSummary): string | undefined;
}

export interface Preset {
  title: string;
  source: string;
  rows: PresetRow[];
  differences: string[];
}

function speedup(what: string, theirs: string, name: string, metric: string, baseline = "linux"): PresetRow {
  const ours: PresetRow["ours"] = ({ metrics, targets }) => {
    const found = metrics
      .find((it) => it.name === metric)
      ?.comparisons.find((it) => it.baseline === baseline);
    if (!found || targets[0] !== "unikernel") return undefined;
    return formatComparison(found);
  };
  return { what, theirs, case: name, ours };
}

function value(what: string, theirs: string, name: string, metric: string, target = "unikernel"): PresetRow {
  const ours: PresetRow["ours"] = ({ metrics }) => {
    const found = metrics.find((it) => it.name === metric);
    return found?.samples[target] && formatMedian(found, target);
  };
  return { what, theirs, case: name, ours };
}

function point(form: string, connections: number, theirs: string): PresetRow {
  const ours: PresetRow["ours"] = ({ sweep = [] }) => {
    const curves = sweep.filter(
      (curve) => curve.form === form && ["unikernel", "linux"].includes(curve.target),
    );
    return (
      curves.map((curve) => `${formatPoint(curve, connections)} on ${curve.target}`).join(", ") || undefined
    );
  };
  return {
    what: `${form}, ${connections.toLocaleString("en-US")} connections`,
    theirs,
    case: "forms/guestbook",
    ours,
  };
}

const unikraft: Preset = {
  title: "Unikraft",
  source: "The data of its EuroSys 2021 artifact, under KVM.",
  rows: [
    speedup("nginx, over a Linux VM", "2.79×", "http/nginx", "requests_per_second"),
    speedup("Redis GET, over a Linux VM", "1.74×", "redis/redis", "get_per_second"),
    speedup(
      "nginx, over native Linux",
      "1.66× (1.54× with mitigations off)",
      "http/nginx",
      "requests_per_second",
      "native",
    ),
    speedup(
      "Redis GET, over native Linux",
      "1.10× (1.01× with mitigations off)",
      "redis/redis",
      "get_per_second",
      "native",
    ),
    speedup("SQLite, over native Linux", "1.08×", "sqlite/sqlite", "insert_time", "native"),
    value("Boot inside the guest", "0.06 to 1.3 ms", "boot/hello", "guest_boot"),
    value("Launch to start, on microvm", "9 ms and the guest's boot", "boot/hello", "launch_to_start"),
    value("Least memory, hello", "2 MB", "memory/hello", "least_memory"),
    value("Least memory, SQLite", "4 MB", "memory/sqlite", "least_memory"),
    value("Least memory, nginx", "5 MB", "memory/nginx", "least_memory"),
    value("Least memory, Redis", "7 MB", "memory/redis", "least_memory"),
    value("Least memory, hello on Linux", "29 or 30 MB", "memory/hello", "least_memory", "linux"),
    value("Image, hello", "213 kB (197 kB with dead code removed)", "boot/hello", "image_size"),
    value("Image, nginx", "1.63 MB (0.85 MB)", "http/nginx", "image_size"),
    value("Image, Redis", "1.84 MB (1.11 MB)", "redis/redis", "image_size"),
  ],
  differences: [
    "Their programs are compiled into the kernel. Ours are a distribution's binaries with their shared libraries, in ring 3.",
    "Their least memory is what a program starts in. Ours must also take the load, or run to its end, and holds the whole image.",
    "Our Linux guest has its mitigations off. Our boot inside the guest includes the firmware.",
    "A comparison with native Linux needs KVM and `--targets unikernel,linux,native`.",
  ],
};

const nanos: Preset = {
  title: "Nanos",
  source: "Its makers' comparison with Debian on Google Cloud, by ab.",
  rows: [
    speedup("Go, 10 clients", "1.60× (18,314 against 11,444/s)", "http-churn/go-http", "requests_per_second"),
    speedup(
      "Rust, 10 clients",
      "1.56× (21,736 against 13,920/s)",
      "http-churn/rust-http",
      "requests_per_second",
    ),
    speedup("Go, 1 client", "1.35×", "http-churn/go-http", "requests_per_second_alone"),
    speedup("Rust, 1 client", "1.21×", "http-churn/rust-http", "requests_per_second_alone"),
  ],
  differences: [
    "Their guests ran in a cloud. Ours share one host with ab, across a tap.",
    "Their baseline is Debian. Ours is Debian's kernel with no other process, and its mitigations off.",
    "The servers are our own, of the same kinds.",
  ],
};

const hermitcore: Preset = {
  title: "HermitCore",
  source: "Its published figures under KVM / TCG / nested Xen HVM / nested Xen PVH.",
  rows: [
    value("getpid", "9 / 122 / 12 / 12 cycles", "micro/micro", "getpid_cycles"),
    value("sched_yield", "79 / 360 / 90 / 83 cycles", "micro/micro", "sched_yield_cycles"),
    value("Allocating 1 MiB", "5,858 / 51,812 / 51,311 / 86,658 cycles", "micro/micro", "allocation_cycles"),
    value(
      "First write to a page",
      "3,368 / 34,626 / 42,607 / 83,368 cycles",
      "micro/micro",
      "first_write_cycles",
    ),
    value("Boot", "80 / 60 / 6,140 / 80 ms", "boot/hello", "launch_to_start"),
    value("Triad", "19.1 / 0.9 / 19.9 / 19.8 GB/s", "stream/stream", "triad"),
  ],
  differences: [
    "There `getpid` is a function call. Here it is a system call from ring 3.",
    "Our cycles are the TSC's, and our allocation includes the write of `malloc`'s header to a new page.",
    "Our boot includes the start of QEMU. We give no figures under Xen.",
  ],
};

const zerohttpd: Preset = {
  title: "ZeroHTTPd",
  source: "Its published figures on a Linux VM with one core, by ab.",
  rows: [
    ...Object.entries({
      forking: "475",
      "pre-forked": "2,300",
      threaded: "1,700",
      "pre-threaded": "2,485",
      poll: "1,150",
      epoll: "2,439",
    }).map(([form, rate]) => point(form, 1000, `${rate}/s`)),
    point("pre-threaded", 15_000, "532/s"),
    point("epoll", 15_000, "1,281/s"),
  ],
  differences: [
    "The server is our own `guestbook`. Its poll and epoll forms share one connection to Redis.",
    "The load is from our own generator, which fails a point unless every connection is served.",
    "Each of our points is from one boot, so it has no interval.",
  ],
};

export const PRESETS: Record<string, Preset> = { unikraft, nanos, hermitcore, zerohttpd };
