import type { Metadata } from "next";
import Link from "next/link";
import type { ReactNode } from "react";
import { History } from "../../history/history.tsx";

export const metadata: Metadata = { title: "History" };

export default function HistoryPage(): ReactNode {
  return (
    <div className="stack">
      <div className="row apart">
        <h1>History</h1>
        <Link className="button compact" href="/compare">
          Compare two runs
        </Link>
      </div>
      <History />
    </div>
  );
}
