import type { Metadata } from "next";
import type { ReactNode } from "react";
import { BoardsPage } from "../../boards/boards-page.tsx";

export const metadata: Metadata = { title: "Leaderboards" };

export default function Page(): ReactNode {
  return <BoardsPage />;
}
