// The names and numbers that both rule languages use.

import type { Family } from "../../core/router/address.ts";
import { hostMask, parsePrefix } from "../../core/router/address.ts";
import { bytesWhere, only, type Range, type Ranges } from "./ranges.ts";
import { quoted, Refusal } from "./rules.ts";

export type Names = ReadonlyMap<string, number>;

function names(list: string): Names {
  const pairs = [...list.matchAll(/(\S+)=(\d+)/g)];
  return new Map(pairs.flatMap(([, keys = "", value]) => keys.split("|").map((key) => [key, Number(value)])));
}

export const PROTOCOLS = names(`icmp=1 igmp=2 ipencap=4 tcp=6 udp=17 dccp=33 ipv6=41 gre=47 esp=50 ah=51
  icmpv6|ipv6-icmp=58 ospf=89 pim=103 vrrp=112 l2tp=115 sctp=132 udplite=136`);
export const PORTS = names(`ftp-data=20 ftp=21 ssh=22 telnet=23 smtp=25 domain=53 bootps=67 bootpc=68 tftp=69
  http|www=80 kerberos=88 pop3=110 sunrpc=111 auth=113 ntp=123 netbios-ns=137 netbios-dgm=138 netbios-ssn=139
  imap|imap2=143 snmp=161 bgp=179 ldap=389 https=443 microsoft-ds=445 submissions|smtps=465 isakmp=500 syslog=514
  dhcpv6-client=546 dhcpv6-server=547 submission=587 ipp=631 ldaps=636 domain-s=853 rsync=873 imaps=993 pop3s=995
  openvpn=1194 nfs=2049 mysql=3306 ipsec-nat-t=4500 sip=5060 mdns=5353 postgresql=5432 redis=6379 http-alt=8080`);
export const STATES = names("new=0 established=1 related=2 invalid=3 untracked=4");
export const TCP_FLAGS = names("none=0 fin=1 syn=2 rst=4 psh=8 ack=16 urg=32 all=63 ecn=64 cwr=128");
export const FAMILIES = names("ipv4=4 ipv6=6");
export const ICMP_TYPES: Record<Family, Names> = {
  4: names(`echo-reply=0 destination-unreachable=3 source-quench=4 redirect=5 echo-request=8
    router-advertisement=9 router-solicitation=10 time-exceeded=11 parameter-problem=12 timestamp-request=13
    timestamp-reply=14 info-request=15 info-reply=16 address-mask-request=17 address-mask-reply=18`),
  6: names(`destination-unreachable=1 packet-too-big=2 time-exceeded=3 parameter-problem=4 echo-request=128
    echo-reply=129 mld-listener-query=130 mld-listener-report=131 mld-listener-done|mld-listener-reduction=132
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

/** A name that ends in `wildcard` is a prefix. The rules never see loopback, so `lo` matches nothing. */
export function parseInterface(text: string, wildcard: string, interfaces: string[]): Ranges {
  if (text.endsWith(wildcard)) return bytesWhere((at) => !!interfaces[at]?.startsWith(text.slice(0, -1)));
  if (text === "lo") return [];
  if (interfaces.includes(text)) return only(interfaces.indexOf(text));
  const known = `The image has ${interfaces.join(", ")}; a router's are named under "interfaces" in unikiln.yaml.`;
  throw new Refusal(`there is no interface ${quoted(text)}. ${known}`);
}

export function parseFlags(words: string[]): number {
  return words.reduce((bits, word) => bits | parseNumber(word, TCP_FLAGS, 255), 0);
}
