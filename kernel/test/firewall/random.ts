// Seeded rulesets and traffic, over so few values that they often meet.

import { type Datagram, type Frame, framesOf, icmp, type Side, tcp, udp } from "./frames.ts";

const PORTS = [22, 53, 80, 255, 256, 443, 1024, 65535];
const [FIN, SYN, RST, ACK] = [1, 2, 4, 16];
/** Each step's flags, and whether it is a reply. */
const TCP_SCRIPTS: [number, boolean][][] = [
  [
    [SYN, false],
    [SYN | ACK, true],
    [ACK, false],
    [ACK, true],
    [FIN | ACK, false],
  ],
  [
    [SYN, false],
    [SYN, false],
    [RST | ACK, true],
  ],
  [
    [ACK, false],
    [ACK, true],
  ],
  [
    [SYN | ACK, false],
    [FIN | ACK, false],
    [RST, false],
    [SYN | FIN, false],
    [0, false],
  ],
];

export class Random {
  constructor(private state: number) {}

  below(limit: number): number {
    this.state = (Math.imul(this.state, 1664525) + 1013904223) >>> 0;
    return Math.floor(((Math.imul(this.state ^ (this.state >>> 15), 0x2c1b3c6d) >>> 0) / 2 ** 32) * limit);
  }

  pick<T>(...choices: T[]): T {
    return choices[this.below(choices.length)] as T;
  }

  some<T>(least: number, most: number, make: () => T): T[] {
    return Array.from({ length: least + this.below(most - least + 1) }, make);
  }

  address(v6: boolean, side: number = this.below(2)): string {
    const [network, host] = [this.pick(0, 1, 128), this.pick(1, 2, 127, 200)];
    return v6 ? `fd0${1 + side}:${network}::${host}` : `10.${1 + side}.${network}.${host}`;
  }

  prefix(v6: boolean): string {
    return `${this.address(v6)}/${v6 ? this.pick(16, 24, 32, 121, 128) : this.pick(16, 17, 23, 24, 26, 32)}`;
  }

  ports(separator: string): string {
    const [low = 0, high] = [...new Set(this.some(1, 2, () => this.pick(...PORTS)))].sort((a, b) => a - b);
    return high ? `${low}${separator}${high}` : `${low}`;
  }
}

function nftRule(r: Random, targets: string[], hasState: boolean): string {
  const [v6, protocol] = [r.pick(false, true), r.pick("tcp", "tcp", "udp", "icmp")];
  const [ip, icmpName] = v6 ? ["ip6", "icmpv6"] : ["ip", "icmp"];
  const not = (): string => r.pick("", "", "", "!= ");
  const oneOrSet = (make: () => string): string =>
    not() + r.pick(make(), `{ ${r.some(2, 3, make).join(", ")} }`);
  const transport =
    protocol === "icmp"
      ? [
          `${icmpName} type ${oneOrSet(() => r.pick("echo-request", "echo-reply", "destination-unreachable"))}`,
        ]
      : [
          `${protocol} dport ${oneOrSet(() => r.ports("-"))}`,
          `${protocol} sport ${r.pick("<", ">=", ">", "<=", "!=")} ${r.pick(...PORTS)}`,
          `${protocol} dport ${not()}@ports`,
          protocol === "udp"
            ? "meta l4proto udp"
            : `tcp flags ${r.pick("syn", "& (syn | ack) == syn", "!= ack / ack,fin")}`,
        ];
  const matches = [
    `${r.pick("iif", "oif", "iifname", "oifname")} ${not()}"eth${r.below(2)}"`,
    `${ip} saddr ${oneOrSet(() => r.prefix(v6))}`,
    `${ip} daddr ${r.pick(
      oneOrSet(() => r.prefix(v6)),
      `${not()}@${ip}_hosts`,
      v6 ? "fd01::2-fd02:1::1" : "$RANGE",
    )}`,
    r.pick(...transport, ...transport, `${v6 ? "ip6 nexthdr" : "ip protocol"} ${not()}{ tcp, gre }`),
    hasState
      ? `ct state ${r.pick("new", "established,related", "invalid", "!= new", "{ related, new }")}`
      : "",
    r.pick("", "", "counter"),
  ].filter((_, at) => r.below(at === 3 ? 3 : 5) < 2);
  const jumps = targets.flatMap((name) => [`jump ${name}`, `jump ${name}`, `goto ${name}`]);
  const rejects = [
    "reject",
    "reject with icmpx admin-prohibited",
    `reject with ${icmpName} admin-prohibited`,
  ];
  const verdicts = ["accept", "accept", "drop", "return", "continue", r.pick(...rejects), ...jumps];
  if (/tcp [dsf]/.test(matches.join())) verdicts.push("reject with tcp reset");
  if (matches.join("") === "") return `meta l4proto vmap { gre : ${r.pick("accept", "drop", ...jumps)} }`;
  return [...matches, r.pick("", "counter"), r.pick(...verdicts)]
    .join(" ")
    .replace(/counter +counter/, "counter");
}

/** Each rule's comment has its line. */
export function nftRuleset(r: Random, hasState: boolean): string {
  const rules = (targets: string[]): string[] =>
    r.some(3, 9, () => `${nftRule(r, targets, hasState)} comment "@@"`);
  const hosts = (v6: boolean): string => [...new Set(r.some(3, 8, () => r.address(v6)))].join(", ");
  const base = (name: string, hook: string, priority: number, policy: string): string[] => [
    `chain ${name} {`,
    `type filter hook ${hook} priority ${priority}; policy ${policy};`,
    "icmpv6 type { nd-neighbor-solicit, nd-neighbor-advert } accept",
    ...rules(["a", "b", "c"]),
    "}",
  ];
  const lines = [
    "define RANGE = 10.1.1.2-10.2.0.127",
    "table inet filter {",
    "set ports { type inet_service; flags interval; elements = { 22, 255-443 } }",
    `set ip_hosts { type ipv4_addr; elements = { ${hosts(false)} } }`,
    `set ip6_hosts { type ipv6_addr; elements = { ${hosts(true)} } }`,
    ...base("late", "forward", 10, "accept"),
    ...base("early", "forward", -10, r.pick("accept", "accept", "drop")),
    ...base("local", "input", 0, r.pick("accept", "drop")),
    ...[
      "chain a {",
      ...rules(["b", "c"]),
      "}",
      "chain b {",
      ...rules(["c"]),
      "}",
      "chain c {",
      ...rules([]),
      "}",
    ],
    "}",
  ];
  return `${lines.map((line, at) => line.replace("@@", `line ${at + 1}`)).join("\n")}\n`;
}

export function iptablesRuleset(r: Random, v6: boolean, hasState: boolean): string {
  const not = (): string => r.pick("", "", "", "! ");
  const rule = (chain: string, targets: string[]): string => {
    const protocol = r.pick("tcp", "udp");
    const transport = r.pick(
      `-p ${protocol} -m ${protocol} ${not()}--${r.pick("dport", "sport")} ${r.ports(":")}`,
      `-p tcp -m tcp ${not()}--tcp-flags FIN,SYN,RST,ACK SYN`,
      `${not()}-p ${protocol}`,
      v6
        ? `-p ipv6-icmp -m icmp6 ${not()}--icmpv6-type 128`
        : `-p icmp -m icmp ${not()}--icmp-type ${r.pick("8", "3/3")}`,
    );
    const matches = [
      `${not()}-s ${r.prefix(v6)}`,
      `${not()}-d ${r.prefix(v6)}`,
      `${not()}-${r.pick("i", "o")} ${r.pick("eth0", "eth1", "eth+")}`,
      hasState ? `-m conntrack ${not()}--ctstate ${r.pick("NEW", "RELATED,ESTABLISHED", "INVALID")}` : "",
    ].filter(() => r.below(3) === 0);
    const jumps = targets.flatMap((name) => [`-j ${name}`, `-g ${name}`]);
    const verdict = r.pick("-j ACCEPT", "-j DROP", "-j RETURN", "", ...jumps);
    return `-A ${chain} ${matches.join(" ")} ${matches.length > 1 ? r.pick("", transport) : transport} ${verdict}`;
  };
  return [
    `# Generated by ip${v6 ? "6" : ""}tables-save`,
    "*filter",
    `:FORWARD ${r.pick("ACCEPT", "DROP")} [0:0]`,
    ":a - [0:0]",
    ":b - [0:0]",
    ...r.some(6, 12, () => rule("FORWARD", ["a", "b"])),
    ...r.some(3, 8, () => rule("a", ["b"])),
    ...r.some(3, 8, () => rule("b", [])),
    "COMMIT\n",
  ].join("\n");
}

function conversation(r: Random, serial: number): Frame[] {
  const [v6, side] = [r.pick(false, true), r.pick<Side>(0, 1)];
  const isLocal = r.below(8) === 0;
  const own = v6 ? `fd00:${2 + side}::15` : `10.0.${2 + side}.15`;
  const out = { side, source: r.address(v6, side), destination: isLocal ? own : r.address(v6, 1 - side) };
  const back = { side: (1 - side) as Side, source: out.destination, destination: out.source };
  const extended = r.below(6) === 0;
  // One port is its own, so that no conversation meets what another left.
  const [from, to] = r.pick([2000 + serial, r.pick(...PORTS)], [r.pick(...PORTS), 2000 + serial]) as [
    number,
    number,
  ];
  const send = (isReply: boolean, protocol: number, payload: Buffer, room?: number): Frame[] =>
    isReply && isLocal
      ? []
      : framesOf({ ...(isReply ? back : out), protocol, payload, extended } satisfies Datagram, room);
  const [control, request, reply] = v6 ? [58, 128, 129] : [1, 8, 0];
  const kind = r.pick("tcp", "tcp", "udp", "refused", "fragments", "ping", "other");
  if (kind === "tcp") {
    const script = r.pick(...TCP_SCRIPTS).slice(0, isLocal ? 1 : undefined);
    return script.flatMap(([flags, isReply]) =>
      send(isReply, 6, isReply ? tcp(to, from, flags) : tcp(from, to, flags)),
    );
  }
  if (kind === "ping") {
    return [
      ...send(false, control, icmp(request, 0, serial)),
      ...send(true, control, icmp(reply, 0, serial)),
    ];
  }
  const first = send(false, 17, udp(from, to));
  if (isLocal) return first;
  if (kind === "other") return send(false, 47, Buffer.alloc(8));
  if (kind === "fragments") return send(false, 17, udp(from, to, 2000), 1240);
  if (kind === "udp") return [...first, ...send(true, 17, udp(to, from)), ...first];
  const quoted = first[0]?.[1].subarray(14);
  return [...first, ...send(true, control, v6 ? icmp(1, 4, 0, quoted) : icmp(3, 3, 0, quoted))];
}

export function traffic(r: Random, conversations: number): Frame[] {
  return Array.from({ length: conversations }, (_, serial) => conversation(r, serial)).flat();
}
