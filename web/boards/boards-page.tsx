"use client";

import { useSearchParams } from "next/navigation";
import type { ReactNode } from "react";
import useSWR from "swr";
import { choose } from "../lib/address.ts";
import { client } from "../lib/client.ts";
import { describeMachine } from "../lib/figures.tsx";
import { Select } from "../ui/form.tsx";
import { Caution, Empty, Fetched } from "../ui/states.tsx";
import { Applications } from "./applications.tsx";
import { Kernels } from "./kernels.tsx";

interface ChoiceProps<Board> {
  title: string;
  boards: Board[];
  nameOf(board: Board): string;
  empty: string;
  children(board: Board): ReactNode;
}

function BoardChoice<Board>({ title, boards, nameOf, empty, children }: ChoiceProps<Board>): ReactNode {
  const parameter = title.toLowerCase();
  const chosen = useSearchParams().get(parameter);
  const board = boards.find((it) => nameOf(it) === chosen) ?? boards[0];
  return (
    <section className="card stack">
      <h2>{title}</h2>
      {board ? (
        <>
          <Select
            label={`${title} measured with`}
            value={nameOf(board)}
            onChange={(event) => choose({ [parameter]: event.target.value })}
            options={boards.map((it) => [nameOf(it), nameOf(it)])}
          />
          {chosen && chosen !== nameOf(board) && (
            <Caution>The board that this address names has no entries now.</Caution>
          )}
          {children(board)}
        </>
      ) : (
        <Empty>{empty}</Empty>
      )}
    </section>
  );
}

export function BoardsPage(): ReactNode {
  const boards = useSWR("boards", () => client.published.listBoards());
  return (
    <div className="stack">
      <h1>Leaderboards</h1>
      <p className="muted">
        Published runs, all measured by this service's own runners. Each entry stands by its newest commit,
        and entries whose 95% intervals overlap are tied.
      </p>
      <Fetched what="the leaderboards" from={boards}>
        {({ applications, kernels }) => (
          <>
            <BoardChoice
              title="Applications"
              boards={applications}
              nameOf={(board) =>
                `${board.suite} suite, version ${board.suiteVersion}, ${describeMachine(board)}`
              }
              empty="No entries yet. Publish a run from its page, and enter it on the leaderboards."
            >
              {(board) => <Applications board={board} />}
            </BoardChoice>
            <BoardChoice
              title="Kernels"
              boards={kernels}
              nameOf={describeMachine}
              empty="No entries yet. Run one of the catalog's servers with the standard settings, and publish it."
            >
              {(board) => <Kernels board={board} />}
            </BoardChoice>
          </>
        )}
      </Fetched>
    </div>
  );
}
