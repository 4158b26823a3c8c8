/** Settings that cannot work together. Each is refused, with its remedy, before any sample is taken. */
import type { RunSettings, SuiteName } from "../core/config.ts";
import { UnikilnError } from "../core/errors.ts";
import type { Rig } from "./boot.ts";
import type { Entrant } from "./lineup.ts";
import { SUITES } from "./suites/index.ts";
import type { Suite, Workload } from "./suites/suite.ts";

export function refusal(cause: string, remedy: string): UnikilnError {
  return new UnikilnError("invalid_config", `${cause} ${remedy}`);
}

/** `name` is absent while the suite is still to be found. */
export function checkNetwork({ machine }: Rig, name: SuiteName | undefined, { port }: RunSettings): void {
  const suite = name && SUITES[name];
  const server = suite?.server ?? "optional";
  const mustServe = server === "required" || (server === "optional" && port !== undefined);
  if (machine.networked || !mustServe) return;
  const remedy = "Build it with the network, or use the run or boot suite with no port.";
  throw refusal("This image has no network, so it cannot serve.", remedy);
}

export function checkProfile({ image }: Rig, entrants: Entrant[]): void {
  const offered = entrants.flatMap(({ target }) => target.offers);
  if (!offered.includes("profile"))
    throw refusal(
      "Only the unikernel and the linux target can be profiled.",
      "Add one of them to the targets.",
    );
  if (image.manifest.variant !== "minimal" || !offered.includes("trace")) return;
  const remedy = "Build it with the network (`network: true`) to profile it.";
  throw refusal("This image has the minimal kernel, which has no profiler.", remedy);
}

export function checkForeign(suite: Suite, { endpoint }: Workload, entrants: Entrant[]): void {
  const isSeen = ({ target }: Entrant): boolean =>
    target.offers.includes("program span") || target.offers.includes("routing");
  if (endpoint || suite.isSelfTimed || entrants.every(isSeen)) return;
  const cause = "Another system's image does not say when its program starts or how it ends.";
  throw refusal(cause, "Use it with a server, or with the micro, scaling, sqlite or stream suite.");
}
