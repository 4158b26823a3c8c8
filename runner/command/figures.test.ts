import { expect, test } from "vitest";
import { readFigures, usualDirection } from "./figures.ts";

test.each([
  ["tps = ([0-9.]+)", "progress: tps = 5.0\ntps = 1234.5 (without connecting)\n", 1234.5],
  ["Rate: +(\\S+)", "Rate:   12,345.6\r\n", 12345.6],
  ["^(\\S+)$", "1.5e3\n", 1500],
  ["\\d*", "took 42\n", 42],
  ["a=(\\d+)|b=(\\d+)", "b=7", 7],
])("/%s/ reads %j", (pattern, output, value) => {
  expect(readFigures({ figure: pattern }, [output, ""])).toEqual({ figure: value });
});

test("standard error is searched only where standard output has no match", () => {
  expect(readFigures({ a: "a=(\\d+)", b: "b=(\\d+)" }, ["a=1", "a=2 b=3"])).toEqual({ a: 1, b: 3 });
});

test.each([
  ["nothing", /no match for the metric rate/],
  ["rate 1.2k", /gives "1.2k" for the metric rate/],
  ["rate 1,5", /gives "1,5"/],
  ["rate -3", /gives "-3"/],
])("%j gives no figure", (output, words) => {
  expect(readFigures({ rate: "rate (\\S+)" }, [output])).toMatch(words);
});

test("a name suggests which way is better", () => {
  const lower = ["latency", "p99", "meanLatency", "avg_ms", "time_per_op", "error_rate"];
  const higher = ["tps", "ops", "ops_per_sec", "requests_per_second", "ops_s", "score"];
  expect([...lower, ...higher].filter((name) => usualDirection(name) === "lower")).toEqual(lower);
});
