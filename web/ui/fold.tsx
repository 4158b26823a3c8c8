import { type ReactNode, useState } from "react";

/** A disclosure whose content is neither rendered nor fetched while it is closed. */
export function Fold({ title, children }: { title: string; children: ReactNode }): ReactNode {
  const [open, setOpen] = useState(false);
  return (
    <details onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{title}</summary>
      {open && <div className="stack">{children}</div>}
    </details>
  );
}
