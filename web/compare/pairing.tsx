import { useRouter } from "next/navigation";
import type { ReactNode } from "react";
import type { Run } from "../../core/api.ts";
import { describeBuild } from "../../core/summary.ts";
import { ForMembers } from "../account/session.tsx";
import { client } from "../lib/client.ts";
import { describeWork } from "../lib/serving.ts";
import { RequestButton } from "../ui/form.tsx";

/** Offers to boot both builds in turn, which gives a verdict, if one load can measure both. */
export function Pairing({ a, b }: { a: Run; b: Run }): ReactNode {
  const router = useRouter();
  if (!a.result || !b.result || a.build.project !== b.build.project) return null;
  const [first, second] = [describeWork(a, a.result), describeWork(b, b.result)];
  if (first !== second) {
    return (
      <p className="muted">
        They cannot be measured in one run either: the first {first}, and the second {second}.
      </p>
    );
  }

  // A verdict is about the newer build, whichever side it is on.
  const [older, newer] = String(a.build.order) < String(b.build.order) ? [a, b] : [b, a];
  async function pair(): Promise<void> {
    const { targets: _, ...settings } = newer.settings;
    // The base is built again with today's kernel, so the other must be too.
    const { id, input, name, files, settings: buildSettings } = newer.build;
    const build = { input, name, files, settings: buildSettings, repeats: id };
    router.push(`/runs/${(await client.createRun({ build, base: older.build.id, settings })).id}`);
  }
  return (
    <ForMembers of={a.build.project}>
      <div className="row">
        <RequestButton size="full" navigates request={pair}>
          Measure both in one run
        </RequestButton>
        <p className="muted small">
          The {newer === a ? "first" : "second"} run has the newer build, {describeBuild(newer.build)}. That
          is measured, with its run's settings, against {describeBuild(older.build)} as the base.
        </p>
      </div>
    </ForMembers>
  );
}
