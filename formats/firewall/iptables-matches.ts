// The matches of iptables, which `-m` names.

import type { Draft } from "./draft.ts";
import { matchesOf } from "./ipset.ts";
import { connlimit, hashlimit, limit, recent } from "./iptables-meters.ts";
import { type Extension, type Option, parseMasked, type Section } from "./iptables-options.ts";
import { noteOwner } from "./machine.ts";
import { bytesWhere, only, type Ranges, union } from "./ranges.ts";
import { quoted, Refusal, unsupported } from "./report.ts";
import type { Field, MarkField, Match } from "./rules.ts";
import {
  ADDRESS_TYPES,
  DSCP_CLASSES,
  ICMP_TYPES,
  type Names,
  NO_NAMES,
  names,
  PACKET_TYPES,
  PORTS,
  parseAddresses,
  parseFlags,
  parseMac,
  parseNumber,
  parseNumbers,
  STATES,
  STATUS,
} from "./values.ts";

/** Names that stand for a type and a code, as 256 times the type plus the code. */
const ICMP_CODES = {
  4: names(`network-unreachable=768 host-unreachable=769 protocol-unreachable=770 port-unreachable=771
    fragmentation-needed=772 source-route-failed=773 network-prohibited=777 host-prohibited=778
    communication-prohibited=781 ttl-zero-during-transit=2816 ttl-zero-during-reassembly=2817 ip-header-bad=3072`),
  6: names(`no-route=256 communication-prohibited=257 address-unreachable=259 port-unreachable=260
    ttl-zero-during-transit=768 ttl-zero-during-reassembly=769 bad-header=1024 unknown-header-type=1025
    unknown-option=1026`),
};

/** Each option is a test of its own, which gives the matches of which a packet must meet one. */
type Tests = Record<string, (value: string, section: Section) => Match | Match[]>;

function testing(tests: Tests, needs: Match = {}): Extension {
  const byName = new Map(Object.entries(tests).map(([form, test]) => [/[\w-]+/.exec(form)?.[0], test]));
  return {
    options: Object.keys(tests)
      .map((form) => `!${form}`)
      .join(" "),
    apply({ all }, draft, section) {
      draft.anyOf([needs]);
      for (const { name, value, not } of all)
        draft.anyOf([byName.get(name)?.(value, section) ?? []].flat(), not);
    },
  };
}

/** A list of numbers and of ranges like `1:9`, either end of which may be left out. */
function numbers(list: string, known: Names = NO_NAMES): Ranges {
  const spelled = (item: string): string =>
    item.replace(/^:/, "0:").replace(/:$/, ":65535").replace(":", "-");
  return union(list.split(",").map((item) => parseNumbers(spelled(item), known, 65535)));
}

function listed(list: string, known: Names): number[] {
  return list.split(",").map((item) => {
    const value = known.get(item.toLowerCase());
    if (value === undefined) throw unsupported(item);
    return value;
  });
}

const port =
  (field: Field) =>
  (list: string): Match => ({ [field]: numbers(list, PORTS) });
const address =
  (field: Field) =>
  (text: string, { family }: Section): Match => ({ [field]: [parseAddresses(text, family)] });
const flags = (mask: string, value: string): Match => {
  const [tested, wanted] = [mask, value].map((it) => parseFlags(it.split(",")));
  return { tcpFlags: bytesWhere((bits) => (bits & (tested ?? 0)) === wanted) };
};
const withStatus = (bits: number): Match => ({ status: bytesWhere((status) => (status & bits) !== 0) });

function icmpType(text: string, { family }: Section): Match {
  const named = ICMP_CODES[family].get(text.toLowerCase());
  if (named) return { icmpType: only(named >> 8), icmpCode: only(named & 255) };
  const [type = "", code] = text.split("/");
  return {
    icmpType:
      family === 4 && /^(any|255)$/.test(type)
        ? [[0n, 255n]]
        : only(parseNumber(type, ICMP_TYPES[family], 255)),
    ...(code !== undefined && { icmpCode: only(parseNumber(code, NO_NAMES, 255)) }),
  };
}

/** Two of them, SNAT and DNAT, are bits of the flow's status. */
function states(list: string): Match[] {
  const items = list.toLowerCase().split(",");
  const [translated, plain] = [true, false].map((wanted) =>
    items.filter((it) => /^[sd]nat$/.test(it) === wanted),
  );
  return [
    ...(plain?.length ? [{ state: only(...listed(plain.join(), STATES)) }] : []),
    ...(translated ?? []).map((name) => withStatus(STATUS.get(name) ?? 0)),
  ];
}

/** These pass over a fragment that has no ports, whatever they are asked. */
const WHOLE = { hasTransport: only(1) };
const PORT_TESTS: Tests = {
  "sport|source-port=": port("sourcePort"),
  "dport|destination-port=": port("destinationPort"),
};

const ofFlow = testing(
  {
    "ctstatus=": (list) => withStatus(listed(list, STATUS).reduce((all, bit) => all | bit)),
    "ctdir=": (text) => ({ isReply: only(...listed(text, names("original=0 reply=1"))) }),
    "ctorigsrc=": address("originalSource"),
    "ctorigdst=": address("originalDestination"),
    "ctorigsrcport=": port("originalSourcePort"),
    "ctorigdstport=": port("originalDestinationPort"),
  },
  { hasFlow: only(1) },
);

const conntrack: Extension = {
  options: `!ctstate= ${ofFlow.options}`,
  apply(options, draft, section) {
    const state = options.get("ctstate");
    if (state) draft.anyOf(states(state.value), state.not);
    if (state) options.all.splice(options.all.indexOf(state), 1);
    if (options.all.length === 0) return;
    // With a state to go by, Linux passes a packet of no flow without the other tests.
    const mayLackFlow = state && /invalid/i.test(state.value) !== state.not;
    if (mayLackFlow || (state && /untracked/i.test(state.value) !== state.not))
      throw unsupported("a test of the flow, with the state INVALID or UNTRACKED");
    ofFlow.apply(options, draft, section);
  },
};

const marked = (field: MarkField): Extension => ({
  options: "!mark=",
  apply(options, draft) {
    const { value: text, not } = options.require("mark");
    const [value, mask] = parseMasked(text);
    if (field === "flowMark") draft.test("hasFlow", 1);
    if (text.includes("/")) draft.step({ kind: "bits", field, mask, value, negated: not });
    else draft.test(field, value, not);
  },
});

const hopLimit = (name: string): Extension => {
  const count = (text: string): bigint => BigInt(parseNumber(text, NO_NAMES, 255));
  return testing({
    [`${name}-eq|${name}=`]: (text) => ({ hopLimit: only(count(text)) }),
    [`${name}-lt=`]: (text) => ({ hopLimit: bytesWhere((it) => it < count(text)) }),
    [`${name}-gt=`]: (text) => ({ hopLimit: bytesWhere((it) => it > count(text)) }),
  });
};

/** In IPv6 a type is several tests at once, and `UNICAST` holds for our own addresses and unreachable ones too. */
function addressTypes(list: string, { family }: Section): Ranges {
  const types = listed(list, ADDRESS_TYPES);
  if (family === 4) return only(...types);
  const [unicast, multicast, ...routed] = listed(
    "unicast,multicast,local,anycast,unreachable",
    ADDRESS_TYPES,
  );
  if (types.some((type) => ![unicast, multicast, ...routed].includes(type))) throw unsupported(list);
  return bytesWhere(
    (type) =>
      types.every((wanted) => wanted !== (type === multicast ? unicast : multicast)) &&
      (types.includes(type) || !types.some((wanted) => routed.includes(wanted))),
  );
}

const addrtype: Extension = {
  options: "!src-type= !dst-type= limit-iface-in",
  apply(options, draft, section) {
    const isOnInput = !!options.get("limit-iface-in");
    if (isOnInput && options.get("src-type")) throw unsupported("--src-type with --limit-iface-in");
    const destination = isOnInput ? "destinationTypeOnInput" : "destinationType";
    for (const { name, value, not } of options.all.filter((it) => it.value))
      draft.test(name === "src-type" ? "sourceType" : destination, addressTypes(value, section), not);
  },
};

function matchSet({ value, not }: Option, draft: Draft, { sets, family }: Section): void {
  const [name = "", directions = ""] = value.split(" ");
  const set = sets.get(name);
  if (!set || (set.family ?? family) !== family)
    throw new Refusal(
      `there is no IPv${family} set ${quoted(name)}. Put the output of \`ipset save\` first.`,
    );
  draft.anyOf(matchesOf(set, directions), not);
}

export const MATCHES = new Map<string, Extension>(
  Object.entries({
    tcp: testing(
      {
        ...PORT_TESTS,
        syn: () => flags("fin,syn,rst,ack", "syn"),
        "tcp-flags==": (text) => flags(...(text.split(" ") as [string, string])),
      },
      WHOLE,
    ),
    ...Object.fromEntries(
      ["udp", "udplite", "sctp", "dccp"].map((name) => [name, testing(PORT_TESTS, WHOLE)]),
    ),
    multiport: testing(
      {
        "sports|source-ports=": port("sourcePort"),
        "dports|destination-ports=": port("destinationPort"),
        "ports=": (list) => [port("sourcePort")(list), port("destinationPort")(list)],
      },
      WHOLE,
    ),
    icmp: testing({ "icmp-type=": icmpType }, WHOLE),
    icmp6: testing({ "icmpv6-type=": icmpType }, WHOLE),
    icmpv6: testing({ "icmpv6-type=": icmpType }, WHOLE),
    iprange: testing({ "src-range=": address("source"), "dst-range=": address("destination") }),
    state: testing({ "state=": states }),
    conntrack,
    mark: marked("mark"),
    connmark: marked("flowMark"),
    addrtype,
    limit,
    hashlimit,
    connlimit,
    recent,
    ttl: hopLimit("ttl"),
    hl: hopLimit("hl"),
    length: testing({ "length=": (list) => ({ length: numbers(list) }) }),
    tcpmss: testing({ "mss=": (list) => ({ hasMss: only(1), mss: numbers(list) }) }, WHOLE),
    pkttype: testing({ "pkt-type=": (text) => ({ packetType: only(...listed(text, PACKET_TYPES)) }) }),
    mac: testing({ "mac-source=": (text) => ({ sourceMac: [parseMac(text)] }) }),
    dscp: testing({ "dscp|dscp-class=": (text) => ({ dscp: only(parseNumber(text, DSCP_CLASSES, 63)) }) }),
    rt: testing(
      { "rt-type=": (text) => ({ routingType: only(1 + parseNumber(text, NO_NAMES, 255)) }) },
      { routingType: [[1n, 256n]] },
    ),
    rpfilter: {
      options: "loose validmark invert",
      apply: (options, draft) =>
        draft.test("reversePath", options.get("loose") ? only(1, 2) : 1, !!options.get("invert")),
    },
    set: {
      options: "!match-set|set==",
      apply: (options, draft, section) => matchSet(options.require("match-set"), draft, section),
    },
    owner: {
      options: "!uid-owner= !gid-owner= !socket-exists",
      apply({ all }, draft, { machine }) {
        noteOwner(machine, draft.line);
        if (all.some(({ not }) => !not)) draft.anyOf([]);
      },
    },
    comment: { options: "comment=", apply: () => {} },
  } satisfies Record<string, Extension>),
);
