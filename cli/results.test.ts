import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { listCatalog } from "../builder/index.ts";
import { scratch } from "../builder/test/fixtures.ts";
import { runChecked } from "../host/child.ts";
import { cliPath } from "../host/paths.ts";
import { CASES } from "../runner/report/cases.ts";
import { formatCases, judgeGoal } from "../runner/report/markdown.ts";
import { PRESETS } from "../runner/report/presets.ts";
import { SUITES } from "../runner/suites/index.ts";
import { selectCases } from "./results.ts";

test("each case names a catalog entry and its suite's metrics, and each preset names cases", async () => {
  const entries = (await listCatalog()).map(({ name }) => name);
  for (const { entry, settings, rows, shares = [] } of CASES) {
    expect(entries).toContain(entry);
    const metrics = [
      ...(SUITES[settings.suite].adapt?.(settings) ?? SUITES[settings.suite]).metrics.map(({ name }) => name),
      "image_size",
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
  expect(names("redis", "boot/hello")).toEqual(["boot/hello", "redis/redis", "memory/redis"]);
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

test.each([
  [{ low: 2, high: 3 }, "met"],
  [{ low: 1.5, high: 2.9 }, "unsettled"],
  [{ low: 1.5, high: 1.9 }, "not met"],
  [{ low: 2.1, high: 3, bound: "lower" }, "met"],
  [{ low: 1.5, high: 1.9, bound: "lower" }, "unsettled"],
  [{ low: 2.1, high: 3, bound: "upper" }, "unsettled"],
  [undefined, "unsettled"],
])("with the interval %o, a goal of 2 is %s", (found, words) => expect(judgeGoal(2, found)).toBe(words));

test("a run of one case keeps the page's own text and the other cases, failures included", async () => {
  const page = join(scratch(), "page.md");
  writeFileSync(page, "# Mine\n");
  writeFileSync(page.replace(/md$/, "json"), JSON.stringify({ "http/nginx": { failure: "It <broke>." } }));
  await runChecked([cliPath, "results", "memory/hello", "--targets", "unikernel", "--write", page]);
  const text = readFileSync(page, "utf8");
  expect(text.match(/^# Mine$|^## The catalog$/gm)).toHaveLength(2);
  expect(text).toMatch(/`memory\/hello` +\| Least memory +\| \d+ MiB .* (TCG|KVM)/);
  expect(text).toMatch(/\| Least memory, hello +\| 2 MB +\| \d+ MiB/);
  expect(text).toMatch(/`http\/nginx`[ |]+failed.*It \\<broke\\>/s);
});
