/** What both leaderboards show. */
import Link from "next/link";
import type { ReactNode } from "react";
import type { Machine, Place, Speedup, Standing } from "../../core/publishing.ts";
import { BOTH_MEASURES_MEAN, describeAccelerator, formatValue } from "../../core/summary.ts";
import { Ratio } from "../lib/figures.tsx";
import { Caution } from "../ui/states.tsx";

export const placeText = ({ rank, tied }: Place): string => (tied ? `${rank} (tied)` : String(rank));

const figure = (value: number | null, unit: string): string =>
  value === null ? "–" : formatValue(value, unit);

export function CountedRatio({ of }: { of: Speedup | null }): ReactNode {
  return of ? <Ratio of={of} /> : "–";
}

/** The columns that stand beside a speed-up. */
export const BESIDE: [string, (standing: Standing) => ReactNode][] = [
  ["In instructions", ({ instructions }) => <CountedRatio of={instructions} />],
  ["Headline", ({ value, unit }) => formatValue(value, unit)],
  ["Memory", ({ memoryBytes }) => figure(memoryBytes, "B")],
  ["Boot", ({ bootMs }) => figure(bootMs, "ms")],
  ["Size", ({ sizeBytes }) => figure(sizeBytes, "B")],
];

export function SamplesLink({ of, children }: { of: Standing; children: ReactNode }): ReactNode {
  return (
    <Link href={`/shared/${of.slug}`} prefetch={false}>
      {children}
    </Link>
  );
}

export function Emulated({ on }: { on: Machine }): ReactNode {
  return (
    on.accelerator === "tcg" && (
      <Caution>{`${describeAccelerator("tcg")} Ranks are by time. ${BOTH_MEASURES_MEAN}`}</Caution>
    )
  );
}
