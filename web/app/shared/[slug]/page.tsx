import type { Metadata } from "next";
import type { ReactNode } from "react";
import { SharedPage } from "../../../sharing/shared-page.tsx";

export const metadata: Metadata = { title: "Published run", robots: "noindex", referrer: "no-referrer" };

export default async function Page({ params }: { params: Promise<{ slug: string }> }): Promise<ReactNode> {
  return <SharedPage slug={(await params).slug} />;
}
