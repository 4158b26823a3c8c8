// The points of the firewall suite, which the runner measures and the page draws.

export const RULE_COUNTS = [0, 100, 500, 1000, 2500, 5000] as const;
export const RULE_KINDS = { ports: "destination port", addresses: "source address" } as const;
export type RuleKind = keyof typeof RULE_KINDS;

/** With no rules, both kinds are one point. */
export function throughputName(kind: RuleKind, count: number): string {
  return count === 0 ? "throughput_0" : `throughput_${kind}_${count}`;
}
