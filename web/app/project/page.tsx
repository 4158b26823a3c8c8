import type { Metadata } from "next";
import type { ReactNode } from "react";
import { ProjectPage } from "../../project/project-page.tsx";

export const metadata: Metadata = { title: "Project" };

export default function Page(): ReactNode {
  return <ProjectPage />;
}
