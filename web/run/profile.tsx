/** The flame graph of each target that was profiled. */
import { type ReactNode, useMemo } from "react";
import { treeOf } from "../../core/flame-graph.ts";
import { countLabel, type Profile } from "../../core/profile.ts";
import { describeProfile, legendOf, profilesOf } from "../../core/profile-text.ts";
import type { Result } from "../../core/result.ts";
import { formatNumber, targetLabel } from "../../core/summary.ts";
import { Table } from "../charts/figure.tsx";
import { FlameGraph } from "../charts/flame-graph.tsx";

function TargetProfile({ target, profile }: { target: string; profile: Profile }): ReactNode {
  const root = useMemo(() => treeOf(profile.stacks), [profile]);
  return (
    <div className="stack tight">
      <h3>{targetLabel(target)}</h3>
      <p>{describeProfile(profile)}</p>
      {root.count > 0 && (
        <FlameGraph
          root={root}
          label={`Flame graph of ${targetLabel(target)}`}
          legend={legendOf(profile)}
          target={target}
        />
      )}
    </div>
  );
}

function EventCounts({ profile: { counts, requests } }: { profile: Profile }): ReactNode {
  const rows = Object.entries(counts).map(([name, count]) => [countLabel(name), formatNumber(count)]);
  const scope = requests ? `For each of ${formatNumber(requests)} requests` : "In the whole run";
  return rows.length > 0 && <Table label="Counts" heading={["On the unikernel", scope]} rows={rows} />;
}

export function ProfileCard({ result }: { result: Pick<Result, "profile" | "baselineProfiles"> }): ReactNode {
  const profiles = profilesOf(result);
  const [first] = profiles;
  if (!first) return null;
  return (
    <section className="card stack" aria-label="Profile">
      <h2>{first[1].unit ? "Where the instructions go" : "Where the time goes"}</h2>
      <p className="muted small">These are from further boots, which are in no figure above.</p>
      {profiles.map(([target, profile]) => (
        <TargetProfile key={target} target={target} profile={profile} />
      ))}
      {result.profile && <EventCounts profile={result.profile} />}
    </section>
  );
}
