import type { TargetName } from "../../core/config.ts";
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
