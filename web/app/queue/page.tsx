import type { Metadata } from "next";
import type { ReactNode } from "react";
import { QueuePage } from "../../queue/queue-page.tsx";

export const metadata: Metadata = { title: "Queue" };

export default function Page(): ReactNode {
  return <QueuePage />;
}
