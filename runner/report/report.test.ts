import { expect, test } from "vitest";
import { listCatalog } from "../../builder/index.ts";
import { SUITES } from "../suites/index.ts";
import { versionOf } from "../suites/suite.ts";
import { CASES } from "./cases.ts";
import { selectCases } from "./index.ts";
import { formatCases, judgeGoal } from "./markdown.ts";
import { formatPage } from "./page.ts";
import { PRESETS } from "./presets.ts";

test("each case names a catalog entry and its suite's metrics, and each preset names cases", async () => {
  const entries = (await listCatalog()).map(({ name }) => name);
  for (const { entry, settings, rows, shares = [] } of CASES) {
    expect(entries).toContain(entry);
    const metrics = [
      ...(SUITES[settings.suite].adapt?.(settings) ?? SUITES[settings.suite]).metrics.map(({ name }) => name),
      "image_size",
      ...(SUITES[settings.suite].counting
        ? ["instructions", "program_instructions", "kernel_instructions"]
        : []),
    ];
    expect(metrics).toEqual(
      expect.arrayContaining([...Object.keys(rows), ...shares.flatMap((it) => it.slice(0, 2))]),
    );
  }
  const named = Object.values(PRESETS).flatMap(({ rows }) => rows.map((row) => row.case));
  expect(CASES.map(({ name }) => name)).toEqual(expect.arrayContaining(named));
});

test("cases are chosen by name, suite, entry or preset", () => {
  const names = (...words) => selectCases(words).map(({ name }) => name);
  expect(names("redis", "boot/hello")).toEqual([
    "instructions/redis",
    "boot/hello",
    "redis/redis",
    "memory/redis",
    "compressed/redis",
  ]);
  expect(names("nanos")).toEqual(["http-churn/go-http", "http-churn/rust-http"]);
  expect(() => names("constructor")).toThrow(/no case or preset/);
});

test("a share is taken within each pair, and held to its goal", () => {
  const none = [100, 400, 200, 800, 300, 500];
  const metric = (name, share) => {
    const samples = { unikernel: none.map((rate) => rate * share) };
    return { name, label: name, unit: "1/s", better: "higher", samples, comparisons: [] };
  };
  const metrics = [
    metric("throughput_0", 1),
    metric("throughput_ports_5000", 0.97),
    metric("throughput_addresses_5000", 0.9),
  ];
  const environment = { accelerator: "tcg", versions: {} };
  const result = { suite: "firewall", targets: ["unikernel"], metrics, environment, warnings: [] };
  const text = formatCases({ "flatness/firewall": result });
  expect(text).toMatch(/ports_5000 .* 97\.0% \(97\.0% to 97\.0%\) +\| 95%, met /);
  expect(text).toMatch(/addresses_5000 .* 90\.0% .* 95%, not met /);
});

test("sizes, a restore and memory in use are held to their goals", () => {
  const result = (suite, unit, values, comparisons = []) => ({
    ...{ suite, suiteVersion: versionOf(SUITES[suite]), targets: ["unikernel", "linux-tuned"], warnings: [] },
    environment: { accelerator: "tcg", versions: {} },
    metrics: Object.entries(values).map(([name, unikernel]) => {
      return { name, label: name, unit, better: "lower", samples: { unikernel }, comparisons };
    }),
  });
  const overTuned = { baseline: "linux-tuned", speedup: 1.3, low: 1.2, high: 1.4, verdict: "better" };
  const saved = {
    "compressed/nginx": result("memory", "B", { least_memory: [9 << 20], image_size: [6 << 20] }),
    "boot/python-http": result("boot", "ms", { launch_to_answer: Array(6).fill(700) }),
    "restore/python-http": result("restore", "ms", { launch_to_answer: Array(6).fill(100) }),
    "http/node-http": result("http", "B", { memory_in_use: [1] }, [overTuned]),
  };
  for (const text of [formatPage(saved), formatCases(saved)]) {
    expect(text).toMatch(/9 MiB, met.*5\.5 MiB, not met/s);
    expect(text).toMatch(/700 ms .* 100 ms .* 7\.0× .* 8×, not met/);
    expect(text).toContain("1.1× over tuned Linux, met");
  }
});

test.each([
  [{ low: 2, high: 3 }, "met"],
  [{ low: 1.5, high: 2.9 }, "unsettled"],
  [{ low: 1.5, high: 1.9 }, "not met"],
  [{ low: 2.1, high: 3, bound: "lower" }, "met"],
  [{ low: 1.5, high: 1.9, bound: "lower" }, "unsettled"],
  [{ low: 2.1, high: 3, bound: "upper" }, "unsettled"],
  [undefined, "unsettled"],
])("with the interval %o, a goal of 2 is %s", (found, words) => expect(judgeGoal(2, found)).toBe(words));

function nginxOver(speedups, suiteVersion = versionOf(SUITES.http)) {
  const targets = ["unikernel", ...Object.keys(speedups)];
  const comparisons = Object.entries(speedups).flatMap(([baseline, speedup]) =>
    speedup ? { baseline, speedup, low: speedup - 0.5, high: speedup + 0.5, verdict: "better" } : [],
  );
  const samples = Object.fromEntries(targets.map((target) => [target, [100, 100]]));
  const metrics = ["requests_per_second", "memory_in_use"].map((name) => {
    return { name, label: name, unit: "1/s", better: "higher", samples, comparisons };
  });
  const environment = { accelerator: "tcg", versions: {} };
  return formatPage({
    "http/nginx": { suite: "http", suiteVersion, targets, metrics, environment, warnings: [] },
  });
}

test("the page gives a case's headline over Debian's Linux and over the strongest", () => {
  const page = nginxOver({ linux: 4, "linux-tuned": 3 });
  expect(page).toMatch(/\| 4\.0× \(3\.5× to 4\.5×\) +\| 3×, met +\| Tuned Linux: 3\.0× /);
  expect(page).not.toMatch(/memory_in_use/i);
  expect(nginxOver({ linux: 3, "linux-tuned": 4 })).toMatch(/\| Linux: 3\.0× /);
  expect(nginxOver({ linux: 4, "linux-tuned": undefined })).toMatch(/\| Tuned Linux: no verdict/);
});

test("a router's goal is judged against the strongest of Linux's filters", () => {
  const speedups = { "linux-iptables": 4, "linux-nftables-sets": 1.2 };
  const comparisons = Object.entries(speedups).map(([baseline, speedup]) => {
    return { baseline, speedup, low: speedup - 0.1, high: speedup + 0.1, verdict: "better" };
  });
  const targets = ["unikernel", ...Object.keys(speedups)];
  const samples = Object.fromEntries(targets.map((target) => [target, [100, 100]]));
  const metrics = [
    { name: "packets_nat", label: "NAT", unit: "1/s", better: "higher", samples, comparisons },
  ];
  const [suiteVersion, environment] = [versionOf(SUITES.firewall), { accelerator: "tcg", versions: {} }];
  const saved = {
    "nat/firewall": { suite: "firewall", suiteVersion, targets, metrics, environment, warnings: [] },
  };
  expect(formatPage(saved)).toMatch(/2×, not met +\| nftables sets: 1\.20× /);
  expect(formatCases(saved)).toMatch(/iptables.*2×, met.*nftables sets.*2×, not met/s);
});

test("the page shows no figure against an earlier baseline", () => {
  const page = nginxOver({ linux: 4 }, 1);
  expect(page).not.toContain("4.0×");
  expect(page).toMatch(/Not measured with today's suites: .*`http\/nginx`/);
});
