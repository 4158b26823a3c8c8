import type { Metadata } from "next";
import type { ReactNode } from "react";
import { Shell } from "../ui/shell.tsx";
import "./theme.css";
import "./base.css";

export const metadata: Metadata = {
  title: { default: "Unikiln", template: "%s · Unikiln" },
  description: "Builds a unikernel from a Linux program and benchmarks it against Linux.",
};

export default function Layout({ children }: { children: ReactNode }): ReactNode {
  return (
    <html lang="en">
      <body>
        <Shell>{children}</Shell>
      </body>
    </html>
  );
}
