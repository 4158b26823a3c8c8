// The interfaces in a router's compiled rules: which devices it needs, and how to measure it on a machine with two.

import { invalidConfig } from "../../core/errors.ts";
import { quoted } from "./report.ts";
import { HOOKS } from "./rules.ts";
import { HEADER, type WordList, wordsOf } from "./words.ts";

/** An interface's IPv4 address, as a number, and the length of its prefix. */
export interface Attachment {
  address: number;
  bits: number;
}

function namesIn(list: WordList): string[] {
  const texts = list.items(list.at(HEADER.interfaceNames), 1).map(([at = 0]) => list.items(at, 1).flat());
  // The program may be anyone's, and a name goes into messages and files.
  return texts.map((bytes) => String.fromCharCode(...bytes.slice(0, 15)).replace(/[^\w.-]/g, "_"));
}

/** The interfaces that need a device, in order. */
export function devicesOf(program: string): { name: string; mac?: string }[] {
  const list = wordsOf(program);
  const [interfaces, vlans] = [
    list.items(list.at(HEADER.interfaces), 4),
    list.items(list.at(HEADER.vlans), 2),
  ];
  return namesIn(list).flatMap((name, port) => {
    const [high = 0, low = 0] = interfaces[port] ?? [];
    const hex = (high * 2 ** 24 + low).toString(16).padStart(12, "0");
    return vlans[port]?.[0] ? [] : { name, mac: high || low ? hex.match(/../g)?.join(":") : undefined };
  });
}

/**
 * Gives the two named interfaces the devices with those Ethernet addresses. Each of the others becomes a VLAN that no
 * frame is for. `unfiltered` is the same router with no rules.
 */
export function rewire(
  program: string,
  through: readonly string[],
  macs: readonly string[],
): { filtered: string; unfiltered: string; attachments: Attachment[] } {
  const list = wordsOf(program);
  const names = namesIn(list);
  const [interfaces, vlans] = [list.at(HEADER.interfaces) + 1, list.at(HEADER.vlans) + 1];
  const attachments = through.map((name): Attachment => {
    if (!names.includes(name))
      throw invalidConfig(`The router has no interface ${quoted(name)}. It has ${names.join(", ")}.`);
    const prefixes = list.items(list.at(interfaces + 4 * names.indexOf(name) + 3), 5);
    const [, , , address, bits = 0] = prefixes.find(([a, b, c]) => a === 0 && b === 0 && c === 0xffff) ?? [];
    if (address === undefined || bits > 96 + 30)
      throw invalidConfig(`To be measured, ${name} needs an IPv4 network with room for another host.`);
    return { address, bits: bits - 96 };
  });
  for (const [port, name] of names.entries()) {
    const mac = macs[through.indexOf(name)]?.replaceAll(":", "");
    const halves = [mac?.slice(0, 6), mac?.slice(6)].map((half = "0") => Number.parseInt(half, 16));
    list.words.splice(interfaces + 4 * port, 2, ...halves);
    list.words.splice(vlans + 2 * port, 2, mac ? 0 : 1 + port, port);
  }
  const [filtered, empty] = [list.base64(), list.list([])];
  for (const hook of HOOKS) list.words[HEADER[hook]] = empty;
  list.words[HEADER.trackedFamilies] = 0;
  return { filtered, unfiltered: list.base64(), attachments };
}
