import type { ReactNode } from "react";
import { type Compatibility, groupMissing } from "../../core/compatibility.ts";
import { Fold } from "../ui/fold.tsx";
import { Terminal } from "../ui/terminal.tsx";

function Names({ title, names }: { title: string; names: string[] }): ReactNode {
  if (names.length === 0) return null;
  return (
    <Fold title={`${title} (${names.length})`}>
      <Terminal label={title} text={names.join("\n")} />
    </Fold>
  );
}

/** What the program asked of the unikernel and did not get, in a run that it finished all the same. */
export function CompatibilityCard({
  report: { unimplemented, missing },
}: {
  report: Compatibility;
}): ReactNode {
  return (
    <section className="card stack">
      <h2>Compatibility</h2>
      <p>
        {unimplemented.length === 0
          ? "The unikernel has every system call that the program made."
          : "The program made system calls that the unikernel lacks, and went on without them."}{" "}
        {missing.length === 0
          ? "No file was missing."
          : "Some files that it looked for are not in the image. Most such files are optional: add any that it needs as extra files."}
      </p>
      <Names title="Unimplemented calls" names={unimplemented} />
      <Names title="Missing files" names={groupMissing(missing)} />
    </section>
  );
}
