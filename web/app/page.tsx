import type { ReactNode } from "react";
import { RecentRuns } from "../history/recent-runs.tsx";
import { EMPTY_DRAFT } from "../launch/draft.ts";
import { Launcher } from "../launch/launcher.tsx";

export default function Home(): ReactNode {
  return (
    <div className="stack">
      <header className="stack tight">
        <h1>Is your program faster as a unikernel?</h1>
        <p className="muted not-on-phones">
          Unikiln builds it into a bootable image with an SBOM, then measures it against the same program on
          Linux.
        </p>
      </header>
      <Launcher initial={EMPTY_DRAFT} />
      <RecentRuns />
    </div>
  );
}
