import type { ReactNode } from "react";
import useSWR from "swr";
import type { KernelBoard, Machine, Standing } from "../../core/publishing.ts";
import { targetLabel } from "../../core/summary.ts";
import { client } from "../lib/client.ts";
import { Ratio } from "../lib/figures.tsx";
import { Fetched } from "../ui/states.tsx";
import { Table } from "../ui/table.tsx";
import { BESIDE, CountedRatio, Emulated, placeText, SamplesLink } from "./parts.tsx";

type Entry = KernelBoard["entries"][number];
type Workload = KernelBoard["workloads"][number];

const keyOf = ({ kernel, project }: Entry): string => `${project} ${kernel}`;
const nameOf = ({ name, suite }: Workload): string => `${name} (${suite})`;

function Kernel({ of: { kernel, project } }: { of: Entry }): ReactNode {
  if (project === null) return targetLabel(kernel);
  return (
    <>
      {kernel} <span className="muted">(project {project}, unverified)</span>
    </>
  );
}

function WorkloadTable({ board, index }: { board: KernelBoard; index: number }): ReactNode {
  const workload = board.workloads[index] as Workload;
  const cell = (show: (standing: Standing) => ReactNode, absent: string) => (entry: Entry) => {
    const standing = entry.standings[index];
    return standing ? show(standing) : absent;
  };
  return (
    <div className="stack tight">
      <h3>
        {nameOf(workload)} <span className="muted small">suite version {workload.suiteVersion}</span>
      </h3>
      <Table
        label={nameOf(workload)}
        rows={board.entries}
        keyOf={keyOf}
        columns={[
          ["Kernel", (entry) => <Kernel of={entry} />],
          ["Speed-up over Linux", cell((standing) => <Ratio of={standing} />, "Missing")],
          ...BESIDE.map(([heading, show]): [string, (entry: Entry) => ReactNode] => [
            heading,
            cell(show, "–"),
          ]),
          ["Evidence", cell((standing) => <SamplesLink of={standing}>Samples</SamplesLink>, "–")],
        ]}
      />
    </div>
  );
}

function Board({ board }: { board: KernelBoard }): ReactNode {
  const { workloads, entries } = board;
  const isMeasured = (index: number): boolean => entries.some(({ standings }) => standings[index]);
  const unmeasured = workloads.filter((_, index) => !isMeasured(index));
  return (
    <>
      <Table
        label="Kernels by geometric mean"
        rows={entries}
        keyOf={keyOf}
        columns={[
          ["Kernel", (entry) => <Kernel of={entry} />],
          ["Rank", ({ overall }) => (overall ? placeText(overall) : "Incomplete")],
          ["Geometric mean", ({ overall }) => (overall ? <Ratio of={overall} /> : "–")],
          ["In instructions", ({ instructions }) => <CountedRatio of={instructions} />],
          ["Workloads", ({ standings }) => `${standings.filter(Boolean).length} of ${workloads.length}`],
        ]}
      />
      {unmeasured.length > 0 && (
        <p className="muted small">
          Missing for every kernel, and so left out of the mean: {unmeasured.map(nameOf).join(", ")}.
        </p>
      )}
      {workloads.map(
        (workload, index) =>
          isMeasured(index) && <WorkloadTable key={nameOf(workload)} board={board} index={index} />,
      )}
    </>
  );
}

export function Kernels({ board }: { board: Machine }): ReactNode {
  const fetched = useSWR(["kernels", board], () => client.published.getKernelBoard(board));
  return (
    <>
      <Emulated on={board} />
      <Fetched what="the board" from={fetched}>
        {(data) => <Board board={data} />}
      </Fetched>
    </>
  );
}
