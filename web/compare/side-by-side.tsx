/** Two runs and their builds. Runs taken at different times get no verdict: a paired run gives that. */
import Link from "next/link";
import type { ReactNode } from "react";
import { join } from "shlex";
import type { Run } from "../../core/api.ts";
import { conditionLabel, conditionText, differingConditions, hardwareClass } from "../../core/history.ts";
import { describeBuild, formatBytes, formatMedian, metricLabel, targetLabel } from "../../core/summary.ts";
import { describeMachine, hypervisorLabel, Ratio } from "../lib/figures.tsx";
import { Caution } from "../ui/states.tsx";
import { Table } from "../ui/table.tsx";
import { Time } from "../ui/time.tsx";
import { Pairing } from "./pairing.tsx";

type Line = [name: string, cell: (run: Run) => ReactNode];

const CONDITION_SHOWN = 300;

const BUILD_LINES: Line[] = [
  ["Name", ({ id, build }) => <Link href={`/runs/${id}`}>{build.name}</Link>],
  ["Built", ({ build }) => <Time at={build.createdAt} />],
  ["Commit", ({ build }) => build.revision.commit?.slice(0, 12)],
  ["Branch", ({ build }) => build.revision.branch],
  ["Image", ({ build: { image } }) => image && `${formatBytes(image.size)}, ${image.sha256.slice(0, 12)}`],
  ["Arguments", ({ build }) => join(build.settings.args ?? [])],
  [
    "Variables",
    ({ build }) => join(Object.entries(build.settings.env ?? {}).map((entry) => entry.join("="))),
  ],
  ["Secret variables", ({ build }) => join(Object.keys(build.secretFingerprints ?? {}))],
  ["Extra files", ({ build }) => join(build.files.map(({ path }) => path))],
];

function machineOf({ result }: Run): string | undefined {
  return result
    ? describeMachine({ ...result.environment, hardware: hardwareClass(result.environment) })
    : undefined;
}

/** Whatever makes the two runs' figures unlike, apart from their builds. */
function differingLines(a: Run, b: Run): Line[] {
  const facts: [string, (run: Run) => string | undefined][] = [
    ["suite", ({ result }) => result?.suite && `${result.suite}, version ${result.suiteVersion ?? 1}`],
    ["target", ({ result }) => result?.targets[0] && targetLabel(result.targets[0])],
    ["machine", machineOf],
  ];
  const conditions = differingConditions(a.conditions ?? {}, b.conditions ?? {}).map(
    (name): Line => [
      conditionLabel(name),
      (run) => conditionText(run.conditions?.[name]).slice(0, CONDITION_SHOWN),
    ],
  );
  return [...facts.filter(([, fact]) => fact(a) && fact(b) && fact(a) !== fact(b)), ...conditions];
}

function Figure({ run: { result, base }, name }: { run: Run; name: string }): ReactNode {
  const metric = result?.metrics.find((it) => it.name === name);
  if (!result || !metric) return "–";
  const [comparison] = metric.comparisons;
  return (
    <>
      {formatMedian(metric, result.targets[0] ?? "")}
      {comparison && (
        <div>
          <Ratio of={comparison} /> over {base ? describeBuild(base) : targetLabel(comparison.baseline)}
        </div>
      )}
    </>
  );
}

function Lines({ title, lines, a, b }: { title: string; lines: Line[]; a: Run; b: Run }): ReactNode {
  return (
    <section className="card stack">
      <h2>{title}</h2>
      <Table
        label={`${title}, side by side`}
        rows={lines.filter(([, cell]) => cell(a) || cell(b))}
        keyOf={([name]) => name}
        columns={[
          ["What", ([name]) => name],
          ["First", ([, cell]) => <span className="wrap">{cell(a) || "–"}</span>],
          ["Second", ([, cell]) => <span className="wrap">{cell(b) || "–"}</span>],
        ]}
      />
    </section>
  );
}

export function SideBySide({ a, b }: { a: Run; b: Run }): ReactNode {
  const metrics = new Map([a, b].flatMap(({ result }) => result?.metrics ?? []).map((it) => [it.name, it]));
  const lines: Line[] = [
    ["Suite", ({ result }) => result?.suite],
    ["Hypervisor", hypervisorLabel],
    ["Target", ({ result }) => result && targetLabel(result.targets[0] ?? "")],
    ...[...metrics.values()].map(
      (it): Line => [metricLabel(it), (run) => <Figure run={run} name={it.name} />],
    ),
  ];
  const machines = [...new Set([a, b].map(machineOf).filter(Boolean))];
  const differing = differingLines(a, b);
  return (
    <>
      <Caution>
        These were measured apart ({machines.join(", and ")}), so their difference has no verdict.
      </Caution>
      {differing.length > 0 && (
        <Caution>Their conditions differ too: {differing.map(([name]) => name).join(", ")}.</Caution>
      )}
      <Pairing a={a} b={b} />
      {differing.length > 0 && (
        <Lines
          title="Conditions that differ"
          lines={differing.map(([label, cell]) => [metricLabel({ label }), cell])}
          a={a}
          b={b}
        />
      )}
      <Lines title="Medians" lines={lines} a={a} b={b} />
      <Lines title="Builds" lines={BUILD_LINES} a={a} b={b} />
    </>
  );
}
