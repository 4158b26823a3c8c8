/** The program on the runner's own kernel. No hypervisor stands between them, so the operator must allow it. */
import { release } from "node:os";
import { UnikilnError } from "../../core/errors.ts";
import { encodeManifest } from "../../core/image.ts";
import { requireCgroups } from "../../host/cgroup.ts";
import { environment } from "../../host/environment.ts";
import { UNALLOCATED_ID } from "../../host/sandbox.ts";
import { type HostedKind, launchHosted } from "../guest/hosted.ts";
import { networkParameters } from "../machine.ts";
import type { Target } from "./target.ts";

function hosted(name: HostedKind): Target {
  return {
    // It has no boot, and its processor time cannot be told from that of other processes.
    offers: ["program span"],
    launch: (site, own) => launchHosted(site, name, own),
    isEmulated: () => false,
    check() {
      if (environment.UNIKILN_HOST_TARGETS) return void (name === "container" && requireCgroups());
      const remedy = "If you trust the programs that it will run, set UNIKILN_HOST_TARGETS=1 for the runner.";
      throw new UnikilnError(
        "forbidden",
        `The ${name} target runs a program outside any virtual machine, and is off. ${remedy}`,
      );
    },
    boot: async ({ machine, image, manifest = image.manifest, reportListeners }) => ({
      // Its namespace has one user, who owns every file.
      module: encodeManifest({ ...manifest, uid: UNALLOCATED_ID, gid: UNALLOCATED_ID, groups: [] }),
      parameters: [...networkParameters(machine), ...(reportListeners ? ["unikiln.report_listeners=1"] : [])],
    }),
    leastMemoryMib: () => 0,
    sizeBytes: async ({ image }) => image.root.bytes,
    versions: async () => ({ "host kernel": release() }),
  };
}

export const native: Target = hosted("native");
export const container: Target = hosted("container");
