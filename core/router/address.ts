import { z } from "zod";

export type Family = 4 | 6;

/** `value` has 128 bits, of which an IPv4 address takes the first 32. */
export interface Prefix {
  family: Family;
  value: bigint;
  bits: number;
}

const [V4, V6] = [z.ipv4(), z.ipv6()];

function join(parts: string[], prefix: string, bits: bigint): bigint {
  return parts.reduce((value, part) => (value << bits) | BigInt(prefix + part), 0n);
}

function parseAddress(text: string): Prefix | undefined {
  if (!text.includes(":")) {
    return V4.safeParse(text).success
      ? { family: 4, value: join(text.split("."), "", 8n) << 96n, bits: 32 }
      : undefined;
  }
  if (!V6.safeParse(text).success) return undefined;
  // A URL spells every group in hexadecimal.
  const halves = new URL(`http://[${text}]`).hostname.slice(1, -1).split("::");
  const [head = [], tail = []] = halves.map((half) => half.split(":").filter(Boolean));
  const groups = [...head, ...Array(8 - head.length - tail.length).fill("0"), ...tail];
  return { family: 6, value: join(groups, "0x", 16n), bits: 128 };
}

export function hostMask(bits: number): bigint {
  return (1n << BigInt(128 - bits)) - 1n;
}

/** `ADDRESS`, `ADDRESS/BITS` or `ADDRESS/MASK`. The address keeps its host bits. */
export function parsePrefix(text: string): Prefix | undefined {
  const [first = "", length, ...rest] = text.split("/");
  const address = parseAddress(first);
  if (!address || length === undefined) return address;
  const mask = parseAddress(length)?.value.toString(2).padStart(128, "0");
  const bits = /^\d+$/.test(length) ? Number(length) : /^(1*)0*$/.exec(mask ?? "-")?.[1]?.length;
  return bits !== undefined && bits <= address.bits && rest.length === 0 ? { ...address, bits } : undefined;
}

export function contains(network: Prefix, address: Prefix): boolean {
  return network.family === address.family && (network.value ^ address.value) <= hostMask(network.bits);
}
