import { type ReactNode, useMemo } from "react";
import { treeOf } from "../../core/flame-graph.ts";
import { countLabel, describeProfile, type Profile } from "../../core/profile.ts";
import { formatNumber } from "../../core/summary.ts";
import { Table } from "../charts/figure.tsx";
import { FlameGraph } from "../charts/flame-graph.tsx";

export function ProfileCard({ profile }: { profile: Profile }): ReactNode {
  const { stacks, counts, requests } = profile;
  const root = useMemo(() => treeOf(stacks), [stacks]);
  return (
    <section className="card stack" aria-label="Profile">
      <h2>Where the unikernel's time goes</h2>
      <p>{describeProfile(profile)} This is from further boots, which are in no figure above.</p>
      {stacks.length > 0 && (
        <FlameGraph
          root={root}
          label="Flame graph"
          legend="Width is time, and the kernel's work is orange."
        />
      )}
      <Table
        label="Counts"
        heading={["Count", requests ? `For each of ${formatNumber(requests)} requests` : "In the whole run"]}
        rows={Object.entries(counts).map(([name, count]) => [countLabel(name), formatNumber(count)])}
      />
    </section>
  );
}
