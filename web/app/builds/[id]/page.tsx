import type { ReactNode } from "react";
import { BuildPage } from "../../../build/build-page.tsx";

export default async function Page({ params }: { params: Promise<{ id: string }> }): Promise<ReactNode> {
  const { id } = await params;
  return <BuildPage key={id} id={id} />;
}
