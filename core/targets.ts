/** The targets, as the API and the pages know them. How each runs a program is in runner/targets. */
import { z } from "zod";

export interface TargetFacts {
  /** Its name as a heading. */
  label: string;
  /** Its name inside a sentence, if that differs. */
  phrase?: string;
  /** For a list to choose from. */
  description: string;
  /** Whether it is a kernel that this installation supplies, and so has a place on the leaderboards. */
  isRanked?: boolean;
}

const FACTS = {
  unikernel: { label: "Unikernel", phrase: "the unikernel", description: "Unikernel", isRanked: true },
  linux: { label: "Linux", description: "Linux: Debian's cloud kernel", isRanked: true },
  "linux-tuned": {
    label: "Tuned Linux",
    phrase: "tuned Linux",
    description: "Tuned Linux, if the runner has built it",
    isRanked: true,
  },
  "linux-twin": {
    label: "Linux again",
    phrase: "its twin",
    description: "Linux again: against Linux alone, it shows the runner's noise",
  },
  native: { label: "Native", phrase: "the host", description: "Native, if the runner allows it" },
  container: {
    label: "Container",
    phrase: "the container",
    description: "Container, if the runner allows it",
  },
  "linux-iptables": { label: "iptables", description: "iptables, for a router (Linux stands for all four)" },
  "linux-ipset": { label: "ipset", description: "ipset, for a router" },
  "linux-nftables": { label: "nftables rules", description: "nftables rules, for a router" },
  "linux-nftables-sets": { label: "nftables sets", description: "nftables sets, for a router" },
} satisfies Record<string, TargetFacts>;

export type TargetName = keyof typeof FACTS;
export const TargetName = z.enum(Object.keys(FACTS) as [TargetName, ...TargetName[]]);
export const TARGET_FACTS: Record<TargetName, TargetFacts> = FACTS;

/** What a result calls a second image that the first is compared with. */
export const BASE_TARGET = "base";

/** Absent for a base, and for another system's image, whose name its user chooses. */
export function targetFacts(name: string): TargetFacts | undefined {
  return Object.hasOwn(TARGET_FACTS, name) ? TARGET_FACTS[name as TargetName] : undefined;
}
