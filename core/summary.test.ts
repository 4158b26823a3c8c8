import { expect, test } from "vitest";
import { formatRatio, formatValue, summarize } from "./summary.ts";

const targets = ["unikernel", "linux"];
const rate = { label: "requests per second", unit: "1/s", better: "higher", samples: {}, comparisons: [] };
const time = { ...rate, label: "run time", unit: "ms", better: "lower" };

function judged(metric, verdict, speedup, low, high) {
  return { ...metric, comparisons: [{ baseline: "linux", verdict, speedup, low, high }] };
}

test.each([
  [
    judged(rate, "better", 2.1, 1.9, 2.3),
    "The unikernel reaches 2.1× the requests per second of Linux, between 1.90× and 2.3×.",
  ],
  [
    judged(rate, "worse", 0.67, 0.6, 0.7),
    "The unikernel reaches only 0.67× the requests per second of Linux, between 0.60× and 0.70×.",
  ],
  [
    judged(time, "better", 23.2, 21, 25),
    "The unikernel is 23× quicker than Linux in run time, between 21× and 25×.",
  ],
  [
    judged(time, "worse", 0.25, 0.2, 0.5),
    "The unikernel is 4.0× slower than Linux in run time, between 2.0× and 5.0×.",
  ],
  [
    judged(time, "equivalent", 1, 0.98, 1.03),
    "The unikernel is within 5% of Linux in run time, between 0.98× and 1.03×.",
  ],
  [
    judged(rate, "inconclusive", 1.1, 0.9, 1.25),
    "No verdict: the requests per second of the unikernel may be anything from 10% lower to 25% higher than on Linux.",
  ],
  [
    judged(time, "inconclusive", 1.1, 0.8, 1.25),
    "No verdict: the run time of the unikernel may be anything from 25% higher to 20% lower than on Linux.",
  ],
])("words a verdict (%#)", (metric, sentence) => {
  expect(summarize({ targets, metrics: [metric] })).toBe(sentence);
});

test("a headline with no verdict gives its medians, the reason, and the next verdict", () => {
  const headline = { ...time, samples: { unikernel: [0.5], linux: [12, 14] }, note: "Too short." };
  const boot = judged({ ...time, label: "boot time" }, "better", 3, 2, 4);
  expect(summarize({ targets, metrics: [headline, rate, boot] })).toBe(
    "Run time: 500 µs on the unikernel, 13 ms on Linux. Too short. " +
      "The unikernel is 3.0× quicker than Linux in boot time, between 2.0× and 4.0×.",
  );
});

test.each([
  [18314.4, "1/s", "18,314/s"],
  [1559, "ms", "1.56 s"],
  [52.04, "ms", "52 ms"],
  [0, "ms", "0 ms"],
  [0, "B", "0 B"],
  [1023, "B", "1,023 B"],
  [5.25 * 2 ** 20, "B", "5.25 MiB"],
])("formats %f %s", (value, unit, text) => {
  expect(formatValue(value, unit)).toBe(text);
});

test("a small ratio does not round to zero", () => {
  expect(formatRatio(0.004)).toBe("0.0040×");
});
