// The names and numbers that both rule languages use.

import type { Family } from "../../core/router/address.ts";
import { hostMask, parsePrefix } from "../../core/router/address.ts";
import type { Range } from "./ranges.ts";
import { quoted, Refusal } from "./report.ts";
import type { Rate } from "./rules.ts";

export type Names = ReadonlyMap<string, number>;

export function names(list: string): Names {
  const pairs = [...list.matchAll(/(\S+)=(\d+)/g)];
  return new Map(pairs.flatMap(([, keys = "", value]) => keys.split("|").map((key) => [key, Number(value)])));
}

export const PROTOCOLS = names(`hopopt|ip=0 icmp=1 igmp=2 ipencap|ipip=4 tcp=6 egp=8 udp=17 dccp=33 ipv6=41
  ipv6-route=43 ipv6-frag=44 rsvp=46 gre=47 esp=50 ah=51 icmpv6|ipv6-icmp=58 ipv6-nonxt=59 ipv6-opts=60 eigrp=88
  ospf=89 pim=103 comp|ipcomp=108 vrrp=112 l2tp=115 sctp=132 mh|mobility-header=135 udplite=136`);
export const PORTS =
  names(`echo=7 discard=9 daytime=13 chargen=19 ftp-data=20 ftp=21 ssh=22 telnet=23 smtp|mail=25
  time=37 whois=43 tacacs=49 domain=53 bootps=67 bootpc=68 tftp=69 gopher=70 finger=79 http|www=80 kerberos=88
  pop3|pop-3=110 sunrpc|portmapper=111 auth|ident=113 nntp=119 ntp=123 epmap|loc-srv=135 netbios-ns=137
  netbios-dgm=138 netbios-ssn=139 imap|imap2=143 snmp=161 snmp-trap|snmptrap=162 xdmcp=177 bgp=179 ldap=389
  https=443 microsoft-ds=445 kpasswd=464 submissions|smtps|ssmtp|urd=465 isakmp=500 syslog|shell=514 printer=515
  route|router=520 dhcpv6-client=546 dhcpv6-server=547 afpovertcp=548 rtsp=554 nntps=563 submission=587 ipp=631
  ldaps=636 kerberos-adm=749 domain-s=853 rsync=873 ftps-data=989 ftps=990 imaps=993 pop3s=995 socks=1080
  openvpn=1194 ms-sql-s=1433 l2tp|l2f=1701 radius=1812 radius-acct=1813 nfs=2049 iscsi-target=3260 mysql=3306
  ms-wbt-server=3389 svn=3690 sieve=4190 ipsec-nat-t=4500 iax=4569 munin=4949 sip=5060 sip-tls=5061
  xmpp-client=5222 xmpp-server=5269 mdns=5353 postgresql|postgres=5432 nrpe=5666 amqp=5672 x11=6000 redis=6379
  syslog-tls=6514 ircd=6667 ircs-u=6697 http-alt|webcache=8080 puppet=8140 bacula-fd=9102 git=9418 webmin=10000
  zabbix-agent=10050 zabbix-trapper=10051 hkp=11371`);
/** The bits of a flow's status. */
export const STATUS = names("expected=1 seen-reply|seen_reply=2 assured=4 confirmed=8 snat=16 dnat=32");
export const ADDRESS_TYPES = names(`unspec=0 unicast=1 local=2 broadcast=3 anycast=4 multicast=5 blackhole=6
  unreachable=7 prohibit=8`);
export const PACKET_TYPES = names("host|unicast=0 broadcast|bcast=1 multicast|mcast=2 other|otherhost=3");
export const DSCP_CLASSES =
  names(`cs0|be|df=0 lephb=1 cs1=8 af11=10 af12=12 af13=14 cs2=16 af21=18 af22=20 af23=22
  cs3=24 af31=26 af32=28 af33=30 cs4=32 af41=34 af42=36 af43=38 cs5=40 va=44 ef=46 cs6=48 cs7=56`);
export const NO_NAMES: Names = new Map();
export const MAX_WORD = 0xffff_ffff;
export const SECONDS_IN = names("second=1 minute=60 hour=3600 day=86400 week=604800");
export const STATES = names("new=0 established=1 related=2 invalid=3 untracked=4");
export const TCP_FLAGS = names("none=0 fin=1 syn=2 rst=4 psh=8 ack=16 urg=32 all=63 ecn=64 cwr=128");
export const FAMILIES = names("ipv4=4 ipv6=6");
export const ICMP_TYPES: Record<Family, Names> = {
  4: names(`echo-reply|pong=0 destination-unreachable=3 source-quench=4 redirect=5 echo-request|ping=8
    router-advertisement=9 router-solicitation=10 time-exceeded|ttl-exceeded=11 parameter-problem=12 timestamp-request=13
    timestamp-reply=14 info-request=15 info-reply=16 address-mask-request=17 address-mask-reply=18`),
  6: names(`destination-unreachable=1 packet-too-big=2 time-exceeded|ttl-exceeded=3 parameter-problem=4
    echo-request|ping=128 echo-reply|pong=129 mld-listener-query=130 mld-listener-report=131 mld-listener-done|mld-listener-reduction=132
    nd-router-solicit|router-solicitation=133 nd-router-advert|router-advertisement=134
    nd-neighbor-solicit|neighbour-solicitation|neighbor-solicitation=135
    nd-neighbor-advert|neighbour-advertisement|neighbor-advertisement=136 nd-redirect|redirect=137
    router-renumbering=138 ind-neighbor-solicit=141 ind-neighbor-advert=142 mld2-listener-report=143`),
};
export const UNREACHABLE_CODES: Record<Family, Names> = {
  4: names(`net-unreachable=0 host-unreachable=1 prot-unreachable|proto-unreachable=2 port-unreachable=3
    frag-needed=4 net-prohibited=9 host-prohibited=10 admin-prohibited=13`),
  6: names(`no-route=0 admin-prohibited|adm-prohibited=1 addr-unreachable=3 port-unreachable=4 policy-fail=5
    reject-route=6`),
};
export const PORT_UNREACHABLE = [3, 4] as const;

export function parseNumber(text: string, known: Names, max: number): number {
  // nftables reads some numbers with a leading zero as octal, so those are left alone.
  const value = /^(0|[1-9]\d*|0x[\da-f]+)$/i.test(text) ? Number(text) : known.get(text.toLowerCase());
  if (value !== undefined && value <= max) return value;
  throw new Refusal(`${quoted(text)} is neither a known name nor a number from 0 to ${max}.`);
}

function ordered(text: string, low: bigint, high: bigint): Range {
  if (low > high) throw new Refusal(`the range ${quoted(text)} ends before it starts.`);
  return [low, high];
}

/** One value, or `LOW-HIGH`. */
export function parseNumbers(text: string, known: Names, max: number): Range {
  const ends = known.has(text) ? [text] : text.split(/-(.*)/, 2);
  const [low = 0n, high = low] = ends.map((end) => BigInt(parseNumber(end, known, max)));
  return ordered(text, low, high);
}

/** An address, a prefix, or `LOW-HIGH`. */
export function parseAddresses(text: string, family: Family): Range {
  const [low, high = low] = text.split(/-(.*)/, 2).map((end): Range => {
    const prefix = parsePrefix(end);
    if (prefix?.family !== family)
      throw new Refusal(`${quoted(text)} is not an IPv${family} address or prefix.`);
    return [prefix.value & ~hostMask(prefix.bits), prefix.value | hostMask(prefix.bits)];
  });
  return ordered(text, low?.[0] ?? 0n, high?.[1] ?? 0n);
}

export function parseMac(text: string): Range {
  if (!/^([\da-f]{1,2}:){5}[\da-f]{1,2}$/i.test(text))
    throw new Refusal(`${quoted(text)} is not an Ethernet address.`);
  const value = text.split(":").reduce((sum, byte) => (sum << 8n) | BigInt(`0x${byte}`), 0n);
  return [value, value];
}

/** The length of the prefix that a netmask selects. */
export function parseMask(text: string, family: Family): number {
  const bits = parsePrefix(`${family === 4 ? "0.0.0.0" : "::"}/${text}`)?.bits;
  if (bits === undefined) throw new Refusal(`${quoted(text)} is not an IPv${family} netmask.`);
  return bits;
}

/** What NAT changes a packet to: `ADDRESSES`, `ADDRESSES:PORTS` or `:PORTS`. IPv6 has brackets before a port. */
export function parseDestination(text: string, family: Family): { addresses?: Range; ports?: Range } {
  const hasPorts = text.includes("]") ? text.includes("]:") : text.split(":").length === 2;
  const addresses = (hasPorts ? text.slice(0, text.lastIndexOf(":")) : text).replace(/[[\]]/g, "");
  return {
    ...((addresses || !hasPorts) && { addresses: parseAddresses(addresses, family) }),
    ...(hasPorts && { ports: parseNumbers(text.slice(text.lastIndexOf(":") + 1), PORTS, 65535) }),
  };
}

/** `count` packets or bytes in `seconds`, of which `burst` may come at once. */
export function rateOf(
  count: number,
  seconds: number,
  burst: number,
  rest: Omit<Rate, "cost" | "capacity">,
): Rate {
  if (count === 0) throw new Refusal("a rate must be above zero.");
  const exact = (seconds * 1e9) / count;
  const cost = rest.countsBytes ? exact : Math.floor(exact);
  if (cost * Math.max(burst, rest.countsBytes ? 2 ** 18 : 1) > 2 ** 62)
    throw new Refusal("the rate is too low for its burst.");
  return { ...rest, cost, capacity: cost * burst };
}

export function parseFlags(words: string[]): number {
  return words.reduce((bits, word) => bits | parseNumber(word, TCP_FLAGS, 255), 0);
}
