import type { Metadata } from "next";
import type { ReactNode } from "react";
import { History } from "../../history/history.tsx";

export const metadata: Metadata = { title: "History" };

export default function HistoryPage(): ReactNode {
  return (
    <div className="stack">
      <h1>History</h1>
      <History />
    </div>
  );
}
