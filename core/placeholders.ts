/**
 * Placeholders in a request's path and body, such as `{{seq}}`. Each request of a boot takes the next number from 1, and
 * every value is a function of that number. So no two requests of a boot share a key, and every target is asked the same.
 * runner/load/request.go computes the same values.
 */

export type Part =
  | { kind: "text"; text: string }
  | { kind: "seq" | "random" | "uuid" }
  | { kind: "range"; least: number; most: number };

const PLACEHOLDER = /\{\{ ?(seq|random|uuid|random:\d{1,15}\.\.\d{1,15}) ?\}\}/;

function placeholderOf(name: string): Part {
  if (name === "seq" || name === "random" || name === "uuid") return { kind: name };
  const ends = name.slice("random:".length).split("..").map(Number);
  return { kind: "range", least: Math.min(...ends), most: Math.max(...ends) };
}

/** Anything else in double braces is text, since a body may be a template of its own. */
export function partsOf(template: string): Part[] {
  return template
    .split(PLACEHOLDER)
    .map((text, index) => (index % 2 ? placeholderOf(text) : { kind: "text", text }));
}

export function hasPlaceholder(template: string): boolean {
  return PLACEHOLDER.test(template);
}

/** Whether it holds what was surely meant as a placeholder, such as `{{sequence}}` or `{{random:1-9}}`, and is none. */
export function hasMistypedPlaceholder(template: string): boolean {
  return partsOf(template).some((part) => part.kind === "text" && /\{\{ *(seq|rand|uuid)/i.test(part.text));
}

/** The output of SplitMix64 at a position. No two positions give the same. */
function scramble(position: bigint): bigint {
  const wrap = (value: bigint): bigint => BigInt.asUintN(64, value);
  let bits = wrap(position * 0x9e3779b97f4a7c15n);
  bits = wrap((bits ^ (bits >> 30n)) * 0xbf58476d1ce4e5b9n);
  bits = wrap((bits ^ (bits >> 27n)) * 0x94d049bb133111ebn);
  return bits ^ (bits >> 31n);
}

function hex(bits: bigint): string {
  return bits.toString(16).padStart(16, "0");
}

function textOf(part: Part, number: number): string {
  const bits = scramble(BigInt(number));
  switch (part.kind) {
    case "text":
      return part.text;
    case "seq":
      return String(number);
    case "random":
      return hex(bits);
    case "uuid":
      return `${hex(bits)}${hex(scramble(bits))}`.replace(
        /(.{8})(.{4})(.{3})(.{3})(.{12}).*/,
        "$1-$2-4$3-8$4-$5",
      );
    case "range": {
      // Ranges that differ are drawn apart, so that a user and an item are not tied to each other.
      const [least, most] = [BigInt(part.least), BigInt(part.most)];
      return String(least + (scramble(bits + scramble(least) + most) % (most - least + 1n)));
    }
  }
}

export function fillPlaceholders(template: string, number: number): string {
  return partsOf(template)
    .map((part) => textOf(part, number))
    .join("");
}
