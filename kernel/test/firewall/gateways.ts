// Seeded rulesets for a gateway: NAT, marks, limits, meters and maps, on every hook. Rates are slow, so that no
// verdict depends on when a packet comes. A mark shows in the DSCP of what leaves.

import type { Random } from "./random.ts";
import { ownAddress, SERVICES } from "./visits.ts";

const bracketed = (address: string): string => (address.includes(":") ? `[${address}]` : address);

function nftTest(r: Random, v6: boolean): string {
  const [ip, not, port] = [v6 ? "ip6" : "ip", r.pick("", "", "!= "), r.pick(...SERVICES)];
  const pairs = [...new Set(r.some(4, 12, () => `${r.address(v6)} . ${r.pick(...SERVICES)}`))].join(", ");
  return r.pick(
    `${ip} saddr ${not}${r.prefix(v6)}`,
    `th dport ${not}${port}`,
    `tcp dport ${port}`,
    `${ip} saddr . tcp dport ${not}{ ${pairs} }`,
    `${ip} daddr . udp dport ${not}@${ip}_services`,
    `iifname . meta l4proto ${not}{ "eth0" . tcp, "eth1" . udp }`,
    `meta mark ${r.pick(`${not}1`, "& 2 == 2", "& 3 != 0", "{ 2, 3 }")}`,
    `ct mark ${r.pick(`${not}1`, "and 1 == 1")}`,
    `ct state ${r.pick("new", "established", "related", "untracked,invalid")}`,
    `ct status ${r.pick("dnat", "snat", "seen-reply", "& (snat | dnat) == 0")}`,
    `ct direction ${r.pick("original", "reply")}`,
    `ct original ${r.pick(`proto-dst ${port}`, `${ip} daddr ${ownAddress(v6, 1)}`)}`.replace(
      /^(?=.*proto)/,
      "meta l4proto tcp ",
    ),
    `fib daddr type ${not}${r.pick("local", "unicast")}`,
    `meta length ${r.pick("<", ">")} 55`,
    `tcp option maxseg size ${r.pick("1-1000", "> 1400")}`,
    `${ip} saddr ${not}@${ip}_seen`,
    `limit rate ${r.pick("", "over ")}1/hour burst ${1 + r.below(20)} packets`,
    `limit rate ${r.pick("", "over ")}1 kbytes/day burst 500 bytes`,
    `meter m${r.below(1e6)} { ${ip} saddr limit rate ${r.pick("", "over ")}1/hour burst 3 packets }`,
  );
}

export function nftGateway(r: Random): string {
  const rules = (most: number, ending: (v6: boolean, ip: string) => string[]): string[] =>
    r.some(2, most, () => {
      const v6 = r.pick(false, true);
      const tests = r.some(1, 2, () => nftTest(r, v6));
      const text = [...tests, r.pick(...ending(v6, v6 ? "ip6" : "ip"))].join(" ");
      // nftables refuses a rule that is for two protocols.
      return /udp dport/.test(text) && /tcp (dport|option|flags|reset)|l4proto tcp/.test(text)
        ? "continue"
        : text;
    });
  const marks = (_: boolean, ip: string): string[] => [
    `meta mark set ${r.pick("1", "2", "mark or 2", "mark and 1", "mark xor 3", "ct mark")}`,
    `ct mark set ${r.pick("1", "meta mark")}`,
    "meta mark set th dport map { 22 : 1, 80 : 3 }",
    `${r.pick("add", "update", "delete")} @${ip}_seen { ${ip} saddr }`,
    `tcp flags syn tcp option maxseg size set ${r.pick("rt mtu", "1000")}`,
    "meta mark 1 accept",
  ];
  const verdicts = (): string[] => [
    "accept",
    "accept",
    "drop",
    "reject",
    "meta l4proto tcp reject with tcp reset",
  ];
  const transport = "meta l4proto { tcp, udp }";
  const chain = (type: string, hook: string, priority: string, lines: string[]): string[] => [
    `chain ${type}_${hook}_${priority} {`,
    `type ${type} hook ${hook} priority ${priority}`,
    "icmpv6 type { nd-neighbor-solicit, nd-neighbor-advert } accept",
    ...lines,
    "}",
  ];
  const sets = [false, true].flatMap((v6) => {
    const [ip, type] = v6 ? ["ip6", "ipv6_addr"] : ["ip", "ipv4_addr"];
    const networks = v6 ? ["fd01::/16", "fd02::/32"] : ["10.1.0.0/16", "10.2.0.0/24"];
    return [
      `set ${ip}_seen { type ${type}; flags dynamic,timeout; timeout 1h; elements = { ${r.address(v6)} } }`,
      `set ${ip}_services { type ${type} . inet_service; flags interval; elements = { ${networks.map((it) => `${it} . 50-80`)} } }`,
    ];
  });
  return [
    "table inet gateway {",
    ...sets,
    ...chain("filter", "prerouting", "raw", [
      r.pick("udp dport 22 notrack", "fib saddr . iif oif missing drop"),
    ]),
    ...chain(
      "filter",
      "prerouting",
      "mangle",
      rules(5, marks).filter((it) => !it.includes("rt mtu")),
    ),
    ...chain("nat", "prerouting", "dstnat", [
      ...rules(4, (v6, ip) => [
        `${transport} dnat ${ip} to ${bracketed(r.address(v6))}:${r.pick(...SERVICES)}`,
        `dnat ${ip} to ${r.address(v6)}`,
        `${transport} redirect to :8080`,
        `dnat ${ip} to tcp dport map { 22 : ${r.address(v6)}, 80 : ${r.address(v6)} }`,
        "accept",
      ]),
      `ip daddr ${ownAddress(false, 1)} dnat ip to ${r.address(false, 0)}`,
      `ip6 daddr ${ownAddress(true, 1)} dnat ip6 to ${r.address(true, 0)}`,
    ]),
    ...chain("filter", "forward", "mangle", rules(4, marks)),
    ...chain("filter", "forward", "filter", [
      "ct state . meta l4proto vmap { established . udp : continue, invalid . tcp : drop }",
      ...rules(3, verdicts),
    ]),
    ...chain("filter", "input", "filter", rules(3, verdicts)),
    ...chain("filter", "output", "filter", [
      `ct state ${r.pick("related", "established", "invalid")} ${r.pick("drop", "ip dscp set 9")}`,
    ]),
    ...chain("nat", "postrouting", "srcnat", [
      ...rules(3, (v6, ip) => [
        `snat ${ip} to ${v6 ? "fd00:3::77" : "10.0.3.77"}`,
        "masquerade",
        "accept",
      ]).filter((it) => !it.includes("fib")),
      `oifname "eth1" masquerade`,
      "ct status dnat masquerade",
    ]),
    ...chain(
      "filter",
      "postrouting",
      "200",
      ["ip", "ip6"].flatMap((ip) => [1, 2, 3].map((mark) => `meta mark ${mark} ${ip} dscp set ${mark}`)),
    ),
    "}\n",
  ].join("\n");
}

function iptablesTest(r: Random, v6: boolean): string {
  const [not, port, name] = [r.pick("", "", "! "), r.pick(...SERVICES), `--name r${r.below(2)}`];
  return r.pick(
    `-m iprange ${not}--src-range ${v6 ? "fd01::2-fd02:1::1" : "10.1.1.2-10.2.0.127"}`,
    `-m mark ${not}--mark ${r.pick("1", "0x2/0x2")}`,
    `-m connmark ${not}--mark ${r.pick("1", "1/1")}`,
    `-m conntrack ${not}--ctstate ${r.pick("NEW", "RELATED,ESTABLISHED", "DNAT", "SNAT,INVALID", "UNTRACKED")}`,
    `-m conntrack ${r.pick(`${not}--ctorigdstport ${port}`, "--ctdir REPLY", `${not}--ctstatus SEEN_REPLY`)}`,
    `-m addrtype ${not}--dst-type ${r.pick("LOCAL", "UNICAST", "MULTICAST")}`,
    `-m length ${not}--length 0:55`,
    `-m ${v6 ? "hl --hl" : "ttl --ttl"}-${r.pick("lt", "eq")} 64`,
    `-m limit --limit 1/hour --limit-burst ${1 + r.below(20)}`,
    `-m hashlimit --hashlimit-${r.pick("upto", "above")} 1/hour --hashlimit-burst 3 --hashlimit-mode srcip --hashlimit-name h${r.below(1e6)}`,
    `-m recent --set ${name}`,
    `-m recent ${not}--${r.pick("rcheck", "update")} --seconds 3600 --hitcount ${1 + r.below(3)} ${name}`,
    `-m recent --remove --rdest ${name}`,
  );
}

export function iptablesGateway(r: Random, v6: boolean): string {
  const rules = (chain: string, most: number, targets: () => string[]): string[] =>
    r.some(
      2,
      most,
      () => `-A ${chain} ${r.some(1, 2, () => iptablesTest(r, v6)).join(" ")} ${r.pick(...targets())}`,
    );
  const service = (): string =>
    `-p ${r.pick("tcp", "udp")} -m multiport ${r.pick("", "! ")}--${r.pick("dports", "ports")} 22,80`;
  const marks = (): string[] => [
    `-j MARK ${r.pick("--set-mark 1", "--or-mark 2", "--and-mark 1", "--xor-mark 3", "--set-xmark 0x2/0x3")}`,
    `-j CONNMARK ${r.pick("--set-mark 1", "--save-mark", "--restore-mark", "--restore-mark --mask 1")}`,
    `${service()} -j MARK --set-mark 3`,
    "-j ACCEPT",
  ];
  const verdicts = (): string[] => [
    "-j ACCEPT",
    "-j ACCEPT",
    `${service()} -j DROP`,
    "-j REJECT",
    "-p tcp -j REJECT --reject-with tcp-reset",
  ];
  const discovery = v6 ? ["-I INPUT 1 -p ipv6-icmp --icmpv6-type 135 -j ACCEPT"] : [];
  const table = (name: string, lines: string[]): string[] => [
    `# Generated by ip${v6 ? "6" : ""}tables-save`,
    `*${name}`,
    ...lines,
    "COMMIT",
  ];
  return [
    ...table("raw", [
      `-A PREROUTING ${r.pick("-p udp --dport 22 -j CT --notrack", "-m rpfilter --invert -j DROP")}`,
    ]),
    ...table("mangle", [
      ...rules("PREROUTING", 4, marks),
      ...rules("FORWARD", 4, marks),
      `-A FORWARD -p tcp --tcp-flags SYN,RST SYN -j TCPMSS ${r.pick("--clamp-mss-to-pmtu", "--set-mss 1000")}`,
      ...[1, 2, 3].map((mark) => `-A POSTROUTING -m mark --mark ${mark} -j DSCP --set-dscp ${mark}`),
    ]),
    ...table("nat", [
      ...rules("PREROUTING", 3, () => [
        `${service()} -j DNAT --to-destination ${bracketed(r.address(v6))}:${r.pick(...SERVICES)}`,
        `${service()} -j REDIRECT --to-ports 8080`,
        "-j ACCEPT",
      ]),
      `-A PREROUTING -d ${ownAddress(v6, 1)} -j DNAT --to ${r.address(v6, 0)}`,
      ...rules("POSTROUTING", 3, () => [
        `-j SNAT --to-source ${v6 ? "fd00:3::77" : "10.0.3.77"}`,
        "-j MASQUERADE",
        "-j RETURN",
      ]),
      "-A POSTROUTING -o eth1 -j MASQUERADE",
      "-A POSTROUTING -m conntrack --ctstate DNAT -j MASQUERADE",
    ]),
    ...table("filter", [
      ...["-N spare", "-A spare -j DROP", "-F spare", "-A FORWARD -j spare", "-P INPUT ACCEPT"],
      ...rules("FORWARD", 3, verdicts),
      ...["-I FORWARD 2 -j REJECT", "-D FORWARD -j REJECT"],
      ...rules("INPUT", 3, verdicts),
      ...discovery,
      `-A OUTPUT -m state --state ${r.pick("RELATED", "ESTABLISHED", "INVALID")} -j DROP`,
    ]),
    "",
  ].join("\n");
}
