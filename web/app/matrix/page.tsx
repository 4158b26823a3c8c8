import type { Metadata } from "next";
import type { ReactNode } from "react";
import { MatrixPage } from "../../matrix/matrix-page.tsx";

export const metadata: Metadata = { title: "Hypervisors" };

export default function Page(): ReactNode {
  return <MatrixPage />;
}
