import { type ReactNode, useId, useState } from "react";
import { join } from "shlex";
import useSWRImmutable from "swr/immutable";
import type { Metric, RawSample, Result } from "../../core/result.ts";
import { type Builds, formatValue, labelsOf, metricLabel } from "../../core/summary.ts";
import { countPairs } from "../charts/samples-chart.tsx";
import { client } from "../lib/client.ts";
import { Empty, Failed, Loading } from "../ui/states.tsx";
import { Terminal } from "../ui/terminal.tsx";
import styles from "./run.module.css";

function cell(metric: Metric, target: string, pair: number): string {
  const value = metric.samples[target]?.[pair - 1];
  return value === undefined ? "–" : formatValue(value, metric.unit);
}

/** What the charts show, as text. */
export function SampleTable({
  result: { metrics, targets },
  builds,
}: {
  result: Pick<Result, "metrics" | "targets">;
  builds?: Builds;
}): ReactNode {
  const pairs = Array.from({ length: Math.max(...metrics.map(countPairs)) }, (_, index) => index + 1);
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a region that scrolls must be reachable by keyboard.
    <section className={styles.samples} aria-label="Samples" tabIndex={0}>
      <table>
        <thead>
          <tr>
            <th scope="col">Pair and target</th>
            {metrics.map((metric) => (
              <th key={metric.name} scope="col">
                {metricLabel(metric)}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {pairs.flatMap((pair) =>
            targets.map((target) => (
              <tr key={`${pair} ${target}`}>
                <th scope="row">
                  {pair} · {labelsOf(targets, builds)(target)}
                </th>
                {metrics.map((metric) => (
                  <td key={metric.name}>{cell(metric, target, pair)}</td>
                ))}
              </tr>
            )),
          )}
        </tbody>
      </table>
    </section>
  );
}

function Sample({ sample }: { sample: RawSample }): ReactNode {
  const parts = {
    Commands: sample.commands.map((command) => join(command)).join("\n\n"),
    Console: sample.console,
    "Load generator": sample.output,
  };
  return Object.entries(parts).map(
    ([label, text]) =>
      text && (
        <div key={label} className="stack tight">
          <h3 className="small">{label}</h3>
          <Terminal label={label} text={text} openAt="start" />
        </div>
      ),
  );
}

/** What was run for each sample, and what it printed. */
export function Evidence({ runId }: { runId: string }): ReactNode {
  const { data, error, mutate } = useSWRImmutable(["result", runId], () => client.getResult(runId));
  const [chosen, setChosen] = useState(0);
  const id = useId();
  if (!data) return error ? <Failed error={error} onRetry={() => mutate()} /> : <Loading what="the output" />;
  const sample = data.raw[chosen];
  if (!sample) return <Empty>The runner kept no output.</Empty>;
  return (
    <>
      <div className={styles.picker}>
        <label htmlFor={id}>Sample</label>
        <select id={id} value={chosen} onChange={(event) => setChosen(Number(event.target.value))}>
          {data.raw.map(({ pair, target, label = `Pair ${pair + 1}` }, index) => (
            <option key={`${label} ${target}`} value={index}>
              {label} · {labelsOf(data.targets)(target)}
            </option>
          ))}
        </select>
      </div>
      <Sample key={chosen} sample={sample} />
    </>
  );
}
