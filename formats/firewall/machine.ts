// What rules need to know of the image that will run them.

import { bytesWhere, only, type Ranges } from "./ranges.ts";
import { quoted, Refusal, type Report } from "./report.ts";

export interface Machine {
  interfaces: string[];
  /** Whether rules may name this interface, though the image lacks it. */
  mayLack(name: string): boolean;
  /** Otherwise it runs a program, and forwards nothing. */
  isRouter: boolean;
  report: Report;
}

/** A name that ends in `wildcard` is a prefix. The rules never see loopback, so `lo` matches nothing. */
export function parseInterface(text: string, wildcard: string, machine: Machine, line: number): Ranges {
  const { interfaces, report } = machine;
  if (text === "lo") return [];
  if (interfaces.includes(text)) return only(interfaces.indexOf(text));
  const isPattern = text.endsWith(wildcard);
  const matching = bytesWhere((at) => isPattern && !!interfaces[at]?.startsWith(text.slice(0, -1)));
  if (matching.length > 0) return matching;
  if (isPattern || machine.mayLack(text)) {
    report.note(
      line,
      `the image has no interface ${quoted(text)}, so no packet comes from it or goes to it.`,
    );
    return [];
  }
  throw new Refusal(
    `there is no interface ${quoted(text)}. The image has ${interfaces.join(", ")}. In unikiln.yaml, list it under ` +
      `${machine.isRouter ? '"interfaces", or under ' : ""}"absentInterfaces" if it is meant to match nothing.`,
  );
}

/** For a test of the user or group whose socket sent a packet. On a router no packet has one. */
export function noteOwner({ isRouter, report }: Machine, line: number): void {
  if (!isRouter) throw new Refusal("the rules cannot tell which user sent a packet.");
  report.note(line, "a router has no programs, so no packet has an owner.");
}
