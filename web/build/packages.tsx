import { type ReactNode, useEffect, useRef } from "react";
import useSWRImmutable from "swr/immutable";
import type { Build } from "../../core/api.ts";
import { UnikilnError } from "../../core/errors.ts";
import { type Component, isInKernel } from "../../core/sbom.ts";
import { client } from "../lib/client.ts";
import { Fold } from "../ui/fold.tsx";
import { Prose } from "../ui/prose.tsx";
import { Fetched } from "../ui/states.tsx";
import { Table } from "../ui/table.tsx";

/** By a package URL's type. */
const KINDS: Record<string, string> = {
  deb: "Debian",
  apk: "Alpine",
  rpm: "RPM",
  golang: "Go",
  npm: "npm",
  pypi: "Python",
  maven: "Java",
  cargo: "Rust",
  gem: "Ruby",
  composer: "PHP",
  nuget: ".NET",
};

const kindOf = ({ purl = "" }: Component): string => KINDS[/^pkg:(\w+)/.exec(purl)?.[1] ?? ""] ?? "Other";

function counted({ length }: Component[], noun: string): string {
  return `${length === 0 ? "no" : length.toLocaleString("en")} ${noun}${length === 1 ? "" : "s"}`;
}

function List({ title, of }: { title: string; of: Component[] }): ReactNode {
  if (of.length === 0) return null;
  return (
    <Fold title={`${title} (${of.length.toLocaleString("en")})`}>
      <Table
        label={title}
        rows={of}
        keyOf={({ purl, name }) => purl ?? name}
        columns={[
          ["Name", ({ name }) => <span className="wrap">{name}</span>],
          ["Version", ({ version }) => <span className="wrap">{version}</span>],
          ["Kind", kindOf],
        ]}
      />
    </Fold>
  );
}

/** The image's bill of materials. Only packages are listed here: the document also names the kernel and the program. */
export function PackagesCard({ build }: { build: Build }): ReactNode {
  const fetched = useSWRImmutable(["sbom", build.id], () => client.getSbom(build.id), {
    shouldRetryOnError: false,
  });
  const { error, isLoading } = fetched;
  const card = useRef<HTMLElement>(null);
  // The browser has looked for the address's fragment before this was drawn.
  useEffect(() => {
    if (!isLoading && location.hash === "#sbom") card.current?.scrollIntoView();
  }, [isLoading]);
  return (
    <section className="card stack" id="sbom" ref={card}>
      <div className="row apart">
        <h2>Packages (SBOM)</h2>
        {fetched.data && (
          <a className="button compact" href={client.sbomUrl(build.id)} download>
            Download CycloneDX
          </a>
        )}
      </div>
      {error instanceof UnikilnError && error.code === "not_found" ? (
        <p className="muted">
          <Prose text={error.message} />
        </p>
      ) : (
        <Fetched what="the packages" from={fetched}>
          {({ components }) => {
            const all = components.filter(({ purl }) => purl);
            const [packages, crates] = [all.filter((it) => !isInKernel(it)), all.filter(isInKernel)];
            return (
              <>
                <p>
                  The image's files hold {counted(packages, "known package")}, and its kernel is built with{" "}
                  {counted(crates, "Rust crate")}.
                </p>
                <List title="Packages" of={packages} />
                <List title="The kernel's crates" of={crates} />
              </>
            );
          }}
        </Fetched>
      )}
    </section>
  );
}
