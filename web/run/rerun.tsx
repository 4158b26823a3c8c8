import Link from "next/link";
import { useRouter } from "next/navigation";
import type { ReactNode } from "react";
import type { Run } from "../../core/api.ts";
import { ForMembers } from "../account/session.tsx";
import { client } from "../lib/client.ts";
import { RequestButton } from "../ui/form.tsx";

/** The form, filled in from a run. It opens at `field`, if one is given. */
export function editPath({ id }: Run, field?: string): string {
  return `/runs/${id}/edit${field ? `?field=${field}` : ""}`;
}

/** The ways on from a run that has ended. `field` is the one that its failure asks to change. */
export function Rerun({ run, field }: { run: Run; field?: string }): ReactNode {
  const router = useRouter();
  async function again(): Promise<void> {
    const { id, image, input, name, files, settings } = run.build;
    // A base is built again with today's kernel, so the build that it is paired with must be too.
    const build = image && !run.base ? id : { input, name, files, settings, repeats: id };
    router.push(
      `/runs/${(await client.createRun({ build, base: run.base?.id, settings: run.settings })).id}`,
    );
  }
  async function everywhere(): Promise<void> {
    // Each hypervisor must get the same suite, whatever its own trial boot would find.
    const { items } = await client.createMatrix(run.build.id, { ...run.settings, suite: run.result?.suite });
    router.push(`/matrix/${items[0]?.matrix}`);
  }
  return (
    <ForMembers of={run.build.project}>
      <RequestButton size="full" navigates request={again}>
        Run again
      </RequestButton>
      <Link className={field ? "button primary" : "button"} href={editPath(run, field)} prefetch={false}>
        Change settings
      </Link>
      {run.result && !run.base && (
        <RequestButton size="full" navigates request={everywhere}>
          On every hypervisor
        </RequestButton>
      )}
    </ForMembers>
  );
}
