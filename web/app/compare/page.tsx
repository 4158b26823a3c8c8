import type { Metadata } from "next";
import type { ReactNode } from "react";
import { ComparePage } from "../../compare/compare-page.tsx";

export const metadata: Metadata = { title: "Compare" };

export default function Page(): ReactNode {
  return <ComparePage />;
}
