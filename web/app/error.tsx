"use client";

import type { ReactNode } from "react";
import { Failed } from "../ui/states.tsx";

export default function ErrorPage({ error }: { error: Error }): ReactNode {
  return (
    <div className="stack">
      <h1>This page could not be shown</h1>
      <Failed error={error} onRetry={() => location.reload()} />
    </div>
  );
}
