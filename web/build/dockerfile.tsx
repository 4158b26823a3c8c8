import Link from "next/link";
import type { ReactNode } from "react";
import type { SWRResponse } from "swr";
import useSWRImmutable from "swr/immutable";
import type { Build } from "../../core/api.ts";
import { useMayWrite } from "../account/session.tsx";
import { client } from "../lib/client.ts";
import { Terminal } from "../ui/terminal.tsx";

/** Its data is null unless the build's input is a Dockerfile by itself, and the user may read uploads. */
export function useDockerfile({ id, project, input }: Build): SWRResponse<string | null> {
  const isReadable = useMayWrite(project) && "upload" in input;
  return useSWRImmutable(["dockerfile", id, isReadable], async () =>
    isReadable ? client.getDockerfile(id) : null,
  );
}

/** A failure names a line, so the lines are numbered. `editPath` is the form in which it can be changed. */
export function DockerfileCard({ build, editPath }: { build: Build; editPath?: string }): ReactNode {
  const { data: text } = useDockerfile(build);
  if (!text) return null;
  const lines = text.trimEnd().split(/\r?\n/);
  const numbered = lines.map(
    (line, index) => `${String(index + 1).padStart(String(lines.length).length)}  ${line}`,
  );
  return (
    <section className="card stack">
      <div className="row apart">
        <h2>The Dockerfile</h2>
        {editPath && (
          <Link className="button compact" href={editPath} prefetch={false}>
            Edit the Dockerfile
          </Link>
        )}
      </div>
      <Terminal label="Dockerfile" text={numbered.join("\n")} openAt="start" />
    </section>
  );
}
