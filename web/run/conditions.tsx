import type { ReactNode } from "react";
import type { ResultSummary, Run } from "../../core/api.ts";
import { ACCELERATOR_LABELS, describeBuild, describeTiming } from "../../core/summary.ts";
import { type Fact, Facts } from "../ui/facts.tsx";
import { settingFacts } from "./setting-facts.ts";

function factsOf(
  { build, base, conditions, secretHeaders }: Run,
  { environment, port, request, standard, timing }: ResultSummary,
): Fact[] {
  const { accelerator, hypervisor, machine, hostCpu, cpus, memoryMib, versions } = environment;
  const hadHeaders = port !== undefined && secretHeaders.length > 0;
  return [
    ["This build", base ? describeBuild(build) : undefined],
    ["Base", base ? describeBuild(base) : undefined],
    [
      "Accelerator",
      accelerator === "tcg" ? "None: the processor is emulated (TCG)" : ACCELERATOR_LABELS[accelerator],
    ],
    ["Hypervisor", `${hypervisor} (${machine})${environment.nested ? ", nested" : ""}`],
    ["Network", environment.vhost ? "vhost-net" : undefined],
    ["Host processor", hostCpu],
    ["Each guest", `${cpus} ${cpus === 1 ? "vCPU" : "vCPUs"}, ${memoryMib} MiB`],
    ["Port", port],
    ["Request", request],
    ["Timing", timing && describeTiming(timing)],
    [
      "Leaderboards",
      standard === false
        ? `Not ranked: ${hadHeaders ? "it had the project's header secrets" : "its settings are not the standard ones"}`
        : undefined,
    ],
    ["Secret headers", hadHeaders ? secretHeaders.join("\n") : undefined],
    // The page has given these already, as they were in the end.
    ...settingFacts({
      ...conditions,
      path: undefined,
      method: undefined,
      requests: undefined,
      memoryMib: undefined,
    }),
    ["Secret variables", Object.keys(build.secretFingerprints ?? {}).join("\n")],
    ["Extra files", build.files.map((file) => file.path).join("\n")],
    ...Object.entries(versions).map(([part, version]): Fact => [`Version of ${part}`, version]),
  ];
}

/** What the figures were measured on, and with which settings. */
export function Conditions({ run, result }: { run: Run; result: ResultSummary }): ReactNode {
  return (
    <section className="card stack">
      <h2>Environment</h2>
      <Facts of={factsOf(run, result)} />
    </section>
  );
}
