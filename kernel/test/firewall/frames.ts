// Frames for wire.c, which stands for a gateway on each side of the router.

import { parsePrefix } from "../../../core/router/address.ts";
import { FAR_NETWORK, NETWORK } from "../../../runner/machine.ts";

export type Side = 0 | 1;
export type Frame = [Side, Buffer];

export interface Datagram {
  side: Side;
  source: string;
  destination: string;
  protocol: number;
  /** With a checksum of zero. */
  payload: Buffer;
  hops?: number;
  dontFragment?: boolean;
  /** For IPv6: puts a header of destination options first. */
  extended?: boolean;
}

export const GATEWAY_MAC = "02:00:00:00:00:09";
export const ROUTER_MACS = [NETWORK.mac, FAR_NETWORK.mac] as const;
const CHECKSUM_AT: Record<number, number> = { 1: 2, 6: 16, 17: 6, 58: 2 };

export const words = (...values: number[]): Buffer => Buffer.from(values.flatMap((it) => [it >> 8, it]));
export const isV6 = (address: string): boolean => address.includes(":");

export function octets(address: string): Buffer {
  const hex = (parsePrefix(address)?.value ?? 0n).toString(16).padStart(32, "0");
  return Buffer.from(hex, "hex").subarray(0, isV6(address) ? 16 : 4);
}

function checksum(...parts: Buffer[]): number {
  const sum = Buffer.concat(parts).reduce((total, byte, at) => total + byte * (at % 2 ? 1 : 256), 0);
  return sum % 0xffff === 0 ? 0 : 0xffff - (sum % 0xffff);
}

export interface TcpFields {
  seq?: number;
  ack?: number;
  window?: number;
  /** A multiple of four bytes. */
  options?: Buffer;
  bytes?: number;
}

export function tcp(from: number, to: number, flags: number, fields: TcpFields = {}): Buffer {
  const {
    seq = flags & 2 ? 0 : 1,
    ack = flags & 16 ? 1 : 0,
    window = 0xffff,
    options = words(),
    bytes = 0,
  } = fields;
  const offset = (20 + options.length) << 10;
  const header = words(from, to, seq >>> 16, seq, ack >>> 16, ack, offset | flags, window, 0, 0);
  return Buffer.concat([header, options, Buffer.alloc(bytes, 7)]);
}
export const udp = (from: number, to: number, bytes = 4): Buffer =>
  Buffer.concat([words(from, to, 8 + bytes, 0), Buffer.alloc(bytes, 7)]);
export const icmp = (type: number, code: number, id: number, rest: Buffer = words(7)): Buffer =>
  Buffer.concat([words((type << 8) | code, 0, id, 0), rest]);

/** In fragments if its payload is over `room` bytes. */
export function framesOf(datagram: Datagram, room = 65536): Frame[] {
  const { side, source, destination, protocol, hops = 64, dontFragment, extended } = datagram;
  const addresses = Buffer.concat([octets(source), octets(destination)]);
  let payload = Buffer.from(datagram.payload);
  const [sumAt, pseudo] = [
    CHECKSUM_AT[protocol],
    protocol === 1 ? [] : [addresses, words(protocol, payload.length)],
  ];
  if (sumAt) payload.writeUInt16BE(checksum(...pseudo, payload) || 0xffff, sumAt);
  const next = extended && isV6(source) ? 60 : protocol;
  if (next === 60) payload = Buffer.concat([words(protocol << 8, 0x104, 0, 0), payload]);
  const macs = Buffer.from((ROUTER_MACS[side] + GATEWAY_MAC).replaceAll(":", ""), "hex");
  const id = checksum(addresses, payload);
  return Array.from({ length: Math.ceil(payload.length / room) }, (_, nth): Frame => {
    const [part, more] = [
      payload.subarray(nth * room, (nth + 1) * room),
      Number((nth + 1) * room < payload.length),
    ];
    if (isV6(source)) {
      const fragment = payload.length > room ? words(next << 8, (nth * room) | more, 0, id) : words();
      const header = words(
        0x86dd,
        0x6000,
        0,
        fragment.length + part.length,
        ((fragment.length ? 44 : next) << 8) | hops,
      );
      return [side, Buffer.concat([macs, header, addresses, fragment, part])];
    }
    const place = ((nth * room) / 8) | (more << 13) | (dontFragment ? 0x4000 : 0);
    const header = words(0x4500, 20 + part.length, id, place, (hops << 8) | protocol, 0);
    header.writeUInt16BE(checksum(header, addresses), 10);
    return [side, Buffer.concat([macs, words(0x800), header, addresses, part])];
  });
}

/** They tell the router the gateways' IPv6 addresses, as ARP does for IPv4. */
export const SOLICITATIONS: Frame[] = ([0, 1] as const).flatMap((side) => {
  const [source, destination] = [`fd00:${2 + side}::9`, `fd00:${2 + side}::15`];
  const payload = icmp(135, 0, 0, Buffer.concat([octets(destination), words(0x101, 0x200, 0, 9)]));
  return framesOf({ side, source, destination, protocol: 58, payload, hops: 255 });
});

/** What a frame has in its IP header, and what follows that and its extensions. */
export function datagramOf([side, bytes]: Frame): Datagram {
  const ip = bytes.subarray(14);
  const v6 = ip.readUInt8(0) >> 4 === 6;
  const address = (at: number): string =>
    v6 ? (ip.toString("hex", at, at + 16).match(/..../g) ?? []).join(":") : ip.subarray(at, at + 4).join(".");
  let [protocol, start] = v6 ? [ip.readUInt8(6), 40] : [ip.readUInt8(9), 20];
  for (; v6 && (protocol === 60 || protocol === 44); start += 8) protocol = ip.readUInt8(start);
  const payload = ip.subarray(start, v6 ? 40 + ip.readUInt16BE(4) : ip.readUInt16BE(2));
  return { side, source: address(v6 ? 8 : 12), destination: address(v6 ? 24 : 16), protocol, payload };
}

/** A forwarded packet whole. Of the router's own, only what must not differ between routers. */
export function describeFrame([side, bytes]: Frame): string {
  const ip = bytes.subarray(14);
  const v6 = ip.readUInt8(0) >> 4 === 6;
  const [start, length] = v6 ? [40, 40 + ip.readUInt16BE(4)] : [20, ip.readUInt16BE(2)];
  const [protocol, hops] = v6 ? [ip[6], ip[7]] : [ip[9], ip[8]];
  // Linux cuts a datagram that it has tracked afresh, with a new number and its headers reordered.
  if (v6 && (protocol === 44 || (protocol === 60 && ip[40] === 44))) {
    return `${side} forwarded ${ip.toString("hex", 7, 40)}`;
  }
  if (hops !== 64 && hops !== 255) return `${side} forwarded ${ip.toString("hex", 0, length)}`;
  const addresses = ip.toString("hex", start - (v6 ? 32 : 8), start);
  const pseudo = protocol === 1 ? [] : [Buffer.from(addresses, "hex"), words(protocol ?? 0, length - start)];
  const rest = ip.subarray(start, length);
  // Over a veth, Linux leaves a TCP checksum to a device that is not there.
  const isLeft = protocol === 6 && checksum(...pseudo) + rest.readUInt16BE(16) === 0xffff;
  const sum = isLeft ? 0 : checksum(...pseudo, rest);
  if (protocol === 6) return `${side} reset ${addresses} ${rest.toString("hex", 0, 14)} ${sum}`;
  let detail = rest[0] === 136 ? "" : rest.toString("hex", 4, 8);
  if (v6 ? rest.readUInt8(0) < 128 : rest[0] !== 0) {
    const quoted = datagramOf([side, Buffer.concat([Buffer.alloc(14), rest.subarray(8)])]);
    detail += ` ${quoted.source} ${quoted.destination} ${quoted.payload.toString("hex", 0, 8)}`;
  }
  return `${side} icmp ${rest[0]}/${rest[1]} ${addresses} ${detail} ${sum}`;
}
