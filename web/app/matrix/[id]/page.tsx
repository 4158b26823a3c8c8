import type { Metadata } from "next";
import type { ReactNode } from "react";
import { MatrixPage } from "../../../matrix/matrix-page.tsx";

export const metadata: Metadata = { title: "Hypervisors" };

export default async function Page({ params }: { params: Promise<{ id: string }> }): Promise<ReactNode> {
  return <MatrixPage id={(await params).id} />;
}
