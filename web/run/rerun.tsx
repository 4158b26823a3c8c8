import Link from "next/link";
import { useRouter } from "next/navigation";
import type { ReactNode } from "react";
import type { Run } from "../../core/api.ts";
import { client } from "../lib/client.ts";
import { useAction } from "../lib/use-action.ts";
import { Failed } from "../ui/states.tsx";

/** The ways on from a run that has ended, after the page's own. */
export function Rerun({ run, children }: { run: Run; children?: ReactNode }): ReactNode {
  const router = useRouter();
  const again = useAction(async () => {
    const { id, image, input, name, files, settings, revision } = run.build;
    const build = image ? id : { input, name, files, settings, revision };
    router.push(
      `/runs/${(await client.createRun({ build, base: run.base?.id, settings: run.settings })).id}`,
    );
  });
  return (
    <>
      <div className="row">
        {children}
        <button type="button" className="button" disabled={again.busy} onClick={again.start}>
          Run again
        </button>
        <Link className="button" href={`/runs/${run.id}/edit`} prefetch={false}>
          Change settings
        </Link>
      </div>
      {again.error !== undefined && <Failed error={again.error} />}
    </>
  );
}
