import type { ReactNode } from "react";
import useSWR from "swr";
import type { BoardKey } from "../../core/publishing.ts";
import { client } from "../lib/client.ts";
import { Ratio } from "../lib/figures.tsx";
import { Fetched } from "../ui/states.tsx";
import { Table } from "../ui/table.tsx";
import { BESIDE, Emulated, placeText, SamplesLink } from "./parts.tsx";

export function Applications({ board }: { board: BoardKey }): ReactNode {
  const fetched = useSWR(["applications", board], () => client.published.getApplicationBoard(board));
  return (
    <Fetched what="the board" from={fetched}>
      {({ entries, total }) => (
        <>
          <Emulated on={board} />
          <Table
            label="Applications by speed-up"
            rows={entries}
            keyOf={({ slug }) => slug}
            columns={[
              [
                "Application",
                (entry) => (
                  <>
                    <SamplesLink of={entry}>{entry.title}</SamplesLink>{" "}
                    <span className="muted">(project {entry.project})</span>
                  </>
                ),
              ],
              ["Rank", placeText],
              ["Speed-up over Linux", (entry) => <Ratio of={entry} />],
              ...BESIDE,
            ]}
          />
          {total > entries.length && (
            <p className="muted small">
              These are the first {entries.length} of {total}.
            </p>
          )}
        </>
      )}
    </Fetched>
  );
}
