/** The suite's rules in each language. The measured traffic matches none, and the last one blocks a probe. */
import type { RuleKind } from "../../core/router/curves.ts";
import { NETWORK } from "../machine.ts";

export interface Point {
  /** With `nat`, the only rule masquerades what comes from the near side, and the count is 0. */
  kind: RuleKind | "nat";
  count: number;
}

export const NAT: Point = { kind: "nat", count: 0 };

export const BLOCKED = { ports: "9999", addresses: "10.0.2.66" } as const;

/** No two are neighbours, so no tool can merge them into a range. */
function members({ kind, count }: Point): string[] {
  return Array.from({ length: count }, (_, at) => {
    if (at === count - 1) return BLOCKED[kind === "ports" ? kind : "addresses"];
    if (kind === "ports") return String(10_001 + 2 * at);
    const bits = (at * 40_503) % 2 ** 19;
    return `172.${16 + (bits >> 15)}.${(bits >> 7) & 255}.${2 * (bits & 127)}`;
  });
}

function nftables(rules: string[]): string {
  const hook = "type filter hook forward priority 0; policy accept;";
  return ["flush ruleset", "table ip filter {", "chain forward {", hook, ...rules, "}", "}", ""].join("\n");
}

function iptables(rules: string[]): string {
  return [
    "*filter",
    ":FORWARD ACCEPT [0:0]",
    ...rules.map((it) => `-A FORWARD ${it} -j DROP`),
    "COMMIT",
    "",
  ].join("\n");
}

const selector = ({ kind }: Point): string => (kind === "ports" ? "tcp dport" : "ip saddr");

/** A rule for each member. The unikernel gets this too. */
export function nftRules(point: Point): string {
  return nftables(members(point).map((member) => `${selector(point)} ${member} drop`));
}

export function nftSet(point: Point): string {
  return nftables(point.count === 0 ? [] : [`${selector(point)} { ${members(point).join(", ")} } drop`]);
}

export function iptablesRules(point: Point): string {
  return iptables(members(point).map((it) => (point.kind === "ports" ? `-p tcp --dport ${it}` : `-s ${it}`)));
}

export function ipsetMembers(point: Point): string {
  const name = `${point.kind}${point.count}`;
  const type = point.kind === "ports" ? "bitmap:port range 0-65535" : "hash:ip hashsize 8192";
  return [`create ${name} ${type}`, ...members(point).map((it) => `add ${name} ${it}`), ""].join("\n");
}

export function ipsetRule({ kind, count }: Point): string {
  const match = `-m set --match-set ${kind}${count}`;
  return iptables(count === 0 ? [] : [kind === "ports" ? `-p tcp ${match} dst` : `${match} src`]);
}

/** A flowtable is Linux's fastest way to translate: a flow's later packets skip the hooks and the routes. */
export function nftNat({ withFlowtable }: { withFlowtable: boolean }): string {
  const shortcut = [
    "flowtable fast { hook ingress priority 0; devices = { eth0, eth1 }; }",
    "chain forward { type filter hook forward priority 0; meta l4proto { tcp, udp } flow add @fast; }",
  ];
  const chain = `chain out { type nat hook postrouting priority 100; ip saddr ${NETWORK.host} masquerade; }`;
  return ["flush ruleset", "table ip nat {", chain, ...(withFlowtable ? shortcut : []), "}", ""].join("\n");
}

export const IPTABLES_NAT = `*nat\n-A POSTROUTING -s ${NETWORK.host} -j MASQUERADE\nCOMMIT\n`;
