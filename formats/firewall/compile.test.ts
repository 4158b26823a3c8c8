// What rules do is tested against Linux, in kernel/test/firewall.

import { expect, test } from "vitest";
import { DEFAULT_INTERFACES, routeTable } from "../../core/router/topology.ts";
import { compileRules } from "./compile.ts";
import { diagramsOf, type Node } from "./diagram.ts";
import { parseNftables } from "./nftables.ts";
import { Report } from "./report.ts";

const router = { interfaces: DEFAULT_INTERFACES, routes: [] };
const nft = (...rules: string[]): string =>
  ["table inet t {", "chain c {", "type filter hook forward priority 0", ...rules, "}", "}"].join("\n");
const iptables = (...lines: string[]): string =>
  ["# x", "*filter", ":a - [0:0]", ...lines, "COMMIT"].join("\n");

test.each([
  [nft("queue num 1"), '"queue" is not supported'],
  [nft("tcp dport 22 quota 5 mbytes accept"), '"quota" is not supported'],
  [nft("limit rate 0/second"), "above zero"],
  [nft("masquerade"), "only in a NAT chain on the hook postrouting"],
  [nft("ct helper set ftp"), '"ct helper" is not supported'],
  [nft("meta mark set mark | 1 & 2"), '"&" is not supported'],
  [nft("tcp dport 70000 drop"), '"70000" is neither'],
  [nft("tcp dport 9-1 drop"), "ends before it starts"],
  [nft("ip saddr ::1 drop"), "not an IPv4 address"],
  [nft("ip saddr . tcp dport { 10.0.0.1 } drop"), "ends too soon"],
  [nft("ip saddr @absent drop"), 'no set "absent"'],
  [nft("ip saddr $absent drop"), "not defined"],
  [nft("iifname wan0 drop"), 'no interface "wan0"'],
  [nft("ct state != new,invalid drop"), "is not supported"],
  [nft("ct state 8 drop"), "is not supported"],
  [nft("jump c"), "no regular chain"],
  [nft("accept counter"), "not expected here"],
  ["\n\n\ntable ip n { chain c { type nat hook forward priority 100; }; }", "type nat hook forward"],
  ["\n\n\ntable netdev n { }", "table netdev"],
  ["\n\n\ntable ip n { flags dormant; }", "flags dormant"],
  [
    "\n\n\ntable ip t { chain a { jump b; }; chain b { goto a; }; chain c { type filter hook input priority 0; jump a; }; }",
    "loop",
  ],
  ['\n\n\ninclude "/etc/passwd"', '"/etc/passwd" cannot be included'],
  ["\n\n\ntable ip t {\nchain c {\n}", "never closed"],
  [iptables("-A FORWARD -j NFQUEUE"), '"-j NFQUEUE" is not supported'],
  [iptables("-A FORWARD -m string --string x"), '"-m string" is not supported'],
  [iptables("-A FORWARD -j ACCEPT --to-ports 1"), '"--to-ports" is not supported'],
  [iptables("-I FORWARD 2 -j DROP"), "no such rule"],
  [iptables("-D FORWARD -j DROP"), "no such rule"],
  [iptables("-6 -A INPUT -j DROP"), "this table is for IPv4"],
  [iptables("-P a DROP"), "only a built-in chain"],
  ["\n\n\niptables -A INPUT -s $LAN -j DROP", '"$LAN" is not supported'],
  [iptables("-A FORWARD --dport 22 -j DROP"), "needs a protocol"],
  [iptables("-A b -j DROP"), 'no chain "b"'],
  ["\n*nat\n:POSTROUTING ACCEPT [0:0]\n-A PREROUTING -j MASQUERADE\nCOMMIT", "on the hook postrouting"],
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

test("a refusal lists every line that is wrong", () => {
  const linesOf = (text: string): string[] | undefined => {
    try {
      return void compileRules(text, router);
    } catch (error) {
      return String(error).match(/(?<=Line )\d+|refused too: .*/g) ?? [];
    }
  };
  const set =
    "set s { type ipv4_addr; elements = { 10.0.0.1,\nx,\ny } }\nchain d { ip saddr @s drop; }\nflowtable f { }";
  expect(linesOf(nft("queue", "accept", "jump absent", "masquerade").replace(/}$/, `${set}\n}`))).toEqual([
    "4",
    "6",
    "7",
    "10",
    "11",
    "13",
  ]);
  expect(linesOf(iptables("-A a -j NFQUEUE", "-A a -j DROP", "-A b -j DROP"))).toEqual(["4", "6"]);
  expect(linesOf(nft(...Array(102).fill("queue")))?.slice(99)).toEqual(["103", "refused too: 104, 105."]);
});

test("iptables-save, iptables -S and a list of commands give the same program", () => {
  const saved = `*filter
-P FORWARD DROP
-N web
-A FORWARD -j web
-A web -p tcp -m tcp --dport 80 -m comment --comment "a # b" -j LOG --log-prefix "web: "
COMMIT`;
  const listed = saved.replace("*filter", "").replace("COMMIT", "");
  const typed = `sudo /sbin/iptables -w --flush
iptables --policy FORWARD DROP
iptables -t filter -N web # ours
iptables -j DROP -I FORWARD
iptables -A web --proto tcp --destination-port=http -j LOG --log-prefix 'web: '
iptables -R FORWARD 1 -j web
iptables -N spare
iptables -E spare unused
iptables -X unused`;
  expect(compileRules(listed, router)).toEqual(compileRules(saved, router));
  // A counter is known by its line.
  const replaced = saved.replace("-A FORWARD -j web", "").replace("COMMIT", "-A FORWARD -j web\nCOMMIT");
  expect(compileRules(typed, router)).toEqual(compileRules(replaced, router));
});

test("a table with no sign of its family has that of the tables beside it", () => {
  const text = "*mangle\n-A FORWARD -j DROP\nCOMMIT\n*filter\n-A INPUT -p icmpv6 -j DROP\nCOMMIT";
  expect(compileRules(text, router).families).toEqual([6]);
});

test("rules that can do nothing are noted", () => {
  const text = iptables(
    "-A INPUT -i wg0 -j DROP",
    "-A INPUT -i veth+ -j DROP",
    "-A OUTPUT -m owner --uid-owner 0",
    "-A a -j DROP",
  );
  expect(compileRules(text, router, (name) => name === "wg0").notes).toEqual([
    expect.stringMatching(/^Line 4: the image has no interface "wg0"/),
    expect.stringMatching(/^Line 5: the image has no interface "veth\+"/),
    expect.stringMatching(/^Line 6: .* no packet has an owner/),
    'Line 3: no packet can reach the chain "a".',
  ]);
});

test("a program's only NAT is a redirect of what comes in", () => {
  expect(compileRules("iptables -t nat -A PREROUTING -j REDIRECT")).toMatchObject({
    ruleCount: 1,
    families: [4],
  });
  expect(() => compileRules("iptables -t nat -A POSTROUTING -j MASQUERADE")).toThrow(
    "a program's image forwards nothing",
  );
  expect(() => compileRules("-A OUTPUT -m owner --uid-owner 0 -j DROP")).toThrow("which user sent");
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
  [
    "pairs",
    (at) => `ip saddr . tcp dport { 10.${at % 251}.${at % 241}.1 . 22, 11.${at % 251}.${at % 241}.1 . 80 }`,
  ],
  ["limited ports", (at) => `tcp dport ${2 * at + 1} limit rate 1/second`],
  ["either", (at) => (at % 2 ? `tcp dport ${at}` : `ip saddr 10.${at % 251}.${at % 241}.1`)],
])("5,000 rules by %s take no more steps than the key has bytes", (_, match) => {
  const [chain] = parseNftables(
    nft(...Array.from({ length: 5000 }, (_, at) => `${match(at)} counter drop`)),
    { interfaces: [], mayLack: () => false, isRouter: true, report: new Report("") },
  );
  const steps = diagramsOf(chain?.rules ?? [], () => true, { work: 0 }).map((root) => depthOf(root));
  expect(steps.length).toBeLessThanOrEqual(2);
  expect(steps.reduce((sum, it) => sum + it)).toBeLessThanOrEqual(14);
});
