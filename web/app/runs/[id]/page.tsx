import type { ReactNode } from "react";
import { RunPage } from "../../../run/run-page.tsx";

export default async function Page({ params }: { params: Promise<{ id: string }> }): Promise<ReactNode> {
  const { id } = await params;
  return <RunPage key={id} id={id} />;
}
