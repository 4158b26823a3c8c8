/** The table of targets. Their names and labels are in core/targets.ts. */
import type { TargetName } from "../../core/targets.ts";
import type { Command } from "../../host/child.ts";
import { linuxRouter } from "../firewall/linux-router.ts";
import { container, native } from "./hosted.ts";
import { linux } from "./linux.ts";
import { linuxTuned } from "./linux-tuned.ts";
import type { Target } from "./target.ts";
import { unikernel } from "./unikernel.ts";

export const TARGETS: Record<TargetName, Target> = {
  unikernel,
  linux,
  "linux-tuned": linuxTuned,
  "linux-twin": linux,
  native,
  container,
  "linux-iptables": linuxRouter("linux-iptables"),
  "linux-ipset": linuxRouter("linux-ipset"),
  "linux-nftables": linuxRouter("linux-nftables"),
  "linux-nftables-sets": linuxRouter("linux-nftables-sets"),
};

/** By target, what builds it on this machine, for those that set-up leaves out. */
export function setupCommandsOf(names: TargetName[]): [TargetName, Command][] {
  return names.flatMap((name) => {
    const { setupCommand } = TARGETS[name];
    return setupCommand ? [[name, setupCommand]] : [];
  });
}
