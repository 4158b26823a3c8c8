// What rules do is tested against Linux, in kernel/test/firewall.

import { expect, test } from "vitest";
import { DEFAULT_INTERFACES, routeTable } from "../../core/router/topology.ts";
import { compileRules } from "./compile.ts";
import { diagramsOf, type Node } from "./diagram.ts";
import { parseNftables } from "./nftables.ts";

const router = { interfaces: DEFAULT_INTERFACES, routes: [] };
const nft = (...rules: string[]): string =>
  ["table inet t {", "chain c {", "type filter hook forward priority 0", ...rules, "}", "}"].join("\n");
const iptables = (...lines: string[]): string =>
  ["# x", "*filter", ":a - [0:0]", ...lines, "COMMIT"].join("\n");

test.each([
  [nft("log accept"), '"log accept" is not supported'],
  [nft("tcp dport 22 limit rate 1/second accept"), '"limit rate" is not supported'],
  [nft("tcp dport 70000 drop"), '"70000" is neither'],
  [nft("tcp dport 9-1 drop"), "ends before it starts"],
  [nft("ip saddr ::1 drop"), "not an IPv4 address"],
  [nft("ip saddr . tcp dport { 10.0.0.1 . 22 } drop"), "not an IPv4 address"],
  [nft("ip saddr @absent drop"), 'no set "absent"'],
  [nft("ip saddr $absent drop"), "not defined"],
  [nft("iifname wan0 drop"), 'no interface "wan0"'],
  [nft("ct state != new,invalid drop"), "is not supported"],
  [nft("ct state 8 drop"), "is not supported"],
  [nft("jump c"), "no regular chain"],
  [nft("accept counter"), "not expected here"],
  ["\n\n\ntable ip n { chain c { type nat hook postrouting priority 100; }; }", "type nat hook postrouting"],
  ["\n\n\ntable ip t { chain c { type filter hook input priority raw; }; }", "priority raw"],
  [
    "\n\n\ntable ip t { chain a { jump b; }; chain b { goto a; }; chain c { type filter hook input priority 0; jump a; }; }",
    "loop",
  ],
  ['\n\n\ninclude "/etc/passwd"', '"include" is not supported'],
  ["\n\n\ntable ip t {\nchain c {\n}", "never closed"],
  [iptables("-A FORWARD -j LOG"), '"-j LOG" is not supported'],
  [iptables("-A FORWARD -m limit --limit 1/s"), '"-m limit" is not supported'],
  [iptables("-A FORWARD --dport 22 -j DROP"), "needs a protocol"],
  [iptables("-A b -j DROP"), 'no chain "b"'],
  ["\n*nat\n:POSTROUTING ACCEPT [0:0]\n-A POSTROUTING -j MASQUERADE\nCOMMIT", "nat table"],
  ["\n\n\n*filter\n:INPUT DROP [0:0]", "no COMMIT"],
])("refuses %j with its line", (text, reason) => {
  expect(() => compileRules(text, router)).toThrow(/^Line 4 of the rules: /);
  expect(() => compileRules(text, router)).toThrow(reason);
});

test("ways of writing the same rules give the same program", () => {
  const commands = `\uFEFF#!/usr/sbin/nft -f\r
flush ruleset\r
define web = { http,\r\n https, }\r
add table inet t\r
add chain inet t c { type filter hook forward priority filter ; }\r
add rule inet t c tcp dport $web \\\r\n accept # the web\r
insert rule inet t c ip saddr 10.0.0.0/255.0.0.0 drop comment "a # b"\r\n`;
  const expected = compileRules(
    nft("ip saddr 10.0.0.0-10.255.255.255 drop", "tcp dport { 443, 80 } accept"),
    router,
  );
  expect(compileRules(commands, router)).toEqual(expected);
});

test("a program's rules may not filter its output", () => {
  expect(compileRules(iptables("-A INPUT -i eth0 -j DROP"))).toMatchObject({ ruleCount: 1, families: [4] });
  expect(() => compileRules(iptables("-A OUTPUT -j DROP"))).toThrow("Line 4 of the rules: a program's image");
});

test("a gateway must be on an interface's network", () => {
  expect(() => routeTable({ ...router, routes: [{ to: "default", via: "10.9.9.9" }] })).toThrow(
    "no interface's network",
  );
  expect(routeTable({ ...router, routes: [{ to: "default", via: "10.0.3.1" }] }).at(-1)).toMatchObject({
    port: 1,
  });
});

function depthOf(node: Node, known = new Map<Node, number>()): number {
  const depth =
    known.get(node) ??
    ("rules" in node ? 0 : 1 + Math.max(...node.steps.map((it) => depthOf(it.node, known))));
  known.set(node, depth);
  return depth;
}

test.each<[string, (at: number) => string]>([
  ["ports", (at) => `tcp dport ${2 * at + 1}`],
  ["addresses", (at) => `ip saddr 10.${at % 251}.${at % 241}.1`],
  ["flows", (at) => `ip saddr 10.${at % 251}.${at % 241}.1 ip daddr 10.${at % 239}.0.0/16 udp dport ${at}`],
  ["either", (at) => (at % 2 ? `tcp dport ${at}` : `ip saddr 10.${at % 251}.${at % 241}.1`)],
])("5,000 rules by %s take no more steps than the key has bytes", (_, match) => {
  const [chain] = parseNftables(
    nft(...Array.from({ length: 5000 }, (_, at) => `${match(at)} counter drop`)),
    [],
  );
  const steps = diagramsOf(chain?.rules ?? [], { work: 0 }).map((root) => depthOf(root));
  expect(steps.length).toBeLessThanOrEqual(2);
  expect(steps.reduce((sum, it) => sum + it)).toBeLessThanOrEqual(14);
});
