import { expect, test } from "vitest";
import {
  explainMeasures,
  formatComparison,
  formatRatio,
  formatValue,
  labelsOf,
  summarize,
} from "./summary.ts";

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

const count = { ...time, name: "instructions", label: "instructions per request", unit: "instructions" };

test.each([
  [
    judged(count, "better", 1.43, 1.42, 1.44),
    "Linux executes 1.43× as many instructions per request as the unikernel, between 1.42× and 1.44×.",
  ],
  [
    judged(count, "worse", 0.8, 0.78, 0.82),
    "The unikernel executes 1.25× as many instructions per request as Linux, between 1.22× and 1.28×.",
  ],
  [
    judged(count, "equivalent", 1 / 1.03, 1 / 1.031, 1 / 1.029),
    "The unikernel is within 5% of Linux in instructions per request: from 2.9% higher to 3.1% higher.",
  ],
])(
  "the count's verdict follows the headline's, and stands when that is withheld (%#)",
  (counted, sentence) => {
    const timed = judged(rate, "better", 2.1, 1.9, 2.3);
    const alone = summarize({ targets, metrics: [timed] });
    expect(summarize({ targets, metrics: [timed, counted] })).toBe(`${alone} ${sentence}`);
    const withheld = { ...rate, hindered: { linux: "contention" }, note: "It was busy." };
    expect(summarize({ targets, metrics: [withheld, counted] })).toBe(
      `${sentence} ${summarize({ targets, metrics: [withheld] })}`,
    );
  },
);

test("what the two measures mean is said only of those that a result has", () => {
  const explain = (accelerator, ...metrics) => explainMeasures({ environment: { accelerator }, metrics });
  expect(explain("tcg", rate, count)).toMatch(/^Emulated time .* Instructions are/);
  expect([explain("tcg", count), explain("kvm", rate, count)]).toEqual(
    Array(2).fill(expect.stringMatching(/^Instructions/)),
  );
  expect(explain("tcg", rate)).toBeUndefined();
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

const RUN_TIME = { name: "wall_time", label: "run time", unit: "ms", better: "lower", samples: {} } as const;
const LOSS = { speedup: 1 / 2.4, low: 0.4, high: 0.5, verdict: "worse" } as const;

test("a paired verdict is about the run's own build, and names both with their commits", () => {
  const targets = ["unikernel", "base"];
  const builds = {
    build: { name: "app", revision: { commit: "2222bbbb2222" } },
    base: { name: "app", revision: { commit: "1111aaaa1111" } },
  };
  const metrics = [{ ...RUN_TIME, comparisons: [{ baseline: "base", ...LOSS }] }];
  expect(summarize({ targets, metrics }, builds)).toBe(
    "This build (app at 2222bbbb) is 2.4× slower than the base build (app at 1111aaaa) in run time, between 2.0× and 2.5×.",
  );
  expect(targets.map(labelsOf(targets, builds))).toEqual(["This build (2222bbbb)", "Base (1111aaaa)"]);
  const differences = [{ baseline: "base", of: "reply", allowed: true } as const];
  expect(summarize({ targets, metrics, differences })).toMatch(
    /^This build is 2.4× slower.*Their replies differ/,
  );
});

test("a bound gives only the end that holds", () => {
  const comparison = { baseline: "linux", ...LOSS, bound: "upper" } as const;
  const said = (better: "higher" | "lower") =>
    summarize({
      targets: ["unikernel", "linux"],
      metrics: [{ ...RUN_TIME, better, comparisons: [comparison] }],
    });
  expect(said("lower")).toBe("The unikernel is at least 2.0× slower than Linux in run time.");
  expect(said("higher")).toBe("The unikernel reaches at most 0.50× the run time of Linux.");
  expect(formatComparison({ speedup: 3, low: 2.5, high: 4, bound: "lower" })).toBe("at least 2.5×");
});

test("another metric's verdict does not stand in for one that was withheld", () => {
  const withheld = {
    ...RUN_TIME,
    comparisons: [],
    hindered: { linux: "contention" },
    note: "It was busy.",
  } as const;
  const other = { ...RUN_TIME, comparisons: [{ baseline: "linux", ...LOSS }] };
  const metrics = [{ ...withheld, comparisons: [] }, other];
  expect(summarize({ targets: ["unikernel", "linux"], metrics })).toMatch(/ It was busy\.$/);
});
