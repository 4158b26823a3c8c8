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
    const { id, image, input, name, files, settings } = run.build;
    // A base is built again with today's kernel, so the build that it is paired with must be too.
    const build = image && !run.base ? id : { input, name, files, settings, repeats: id };
    router.push(
      `/runs/${(await client.createRun({ build, base: run.base?.id, settings: run.settings })).id}`,
    );
  });
  const everywhere = useAction(async () => {
    // Each hypervisor must get the same suite, whatever its own trial boot would find.
    const { items } = await client.createMatrix(run.build.id, { ...run.settings, suite: run.result?.suite });
    router.push(`/matrix?${new URLSearchParams(items.map(({ id }) => ["run", id]))}`);
  });
  const error = again.error ?? everywhere.error;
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
        {run.result && !run.base && (
          <button type="button" className="button" disabled={everywhere.busy} onClick={everywhere.start}>
            On every hypervisor
          </button>
        )}
      </div>
      {error !== undefined && <Failed error={error} />}
    </>
  );
}
