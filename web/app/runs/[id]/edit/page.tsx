import type { Metadata } from "next";
import type { ReactNode } from "react";
import { Relauncher } from "../../../../launch/relauncher.tsx";

export const metadata: Metadata = { title: "Change settings" };

export default async function Page({ params }: { params: Promise<{ id: string }> }): Promise<ReactNode> {
  const { id } = await params;
  return <Relauncher key={id} id={id} />;
}
