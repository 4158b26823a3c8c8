/** The kinds of value that an environment variable can hold. */
import { z } from "zod";
import { parseMib } from "../config.ts";

export interface Kind<Value> {
  /** Turns the variable's text, which is never empty, into its value. */
  schema: z.ZodType<Value, string>;
  /** Completes the sentence "Set it to ...". */
  expected: string;
}

/** A kind whose values `parse` makes from trimmed text. It returns `undefined` to refuse the text. */
function parsedBy<Value>(expected: string, parse: (text: string) => Value | undefined): Kind<Value> {
  const schema = z.string().transform((text, context) => {
    const value = parse(text.trim());
    if (value !== undefined) return value;
    context.addIssue(expected);
    return z.NEVER;
  });
  return { schema, expected };
}

/** Taken as it is, since other programs will read the same text. */
export const verbatim: Kind<string> = { schema: z.string(), expected: "any text" };

export const text = (expected: string, pattern: RegExp = /./): Kind<string> =>
  parsedBy(expected, (given) => (pattern.test(given) ? given : undefined));

export const oneOf = <const Word extends string>(...words: Word[]): Kind<Word> =>
  parsedBy(words.join(" or "), (given) => words.find((word) => word === given.toLowerCase()));

export const onOrOff: Kind<boolean> = parsedBy("1 or 0", (given) =>
  /^[01]$/.test(given) ? given === "1" : undefined,
);

export const onUnlessZero: Kind<boolean> = parsedBy("1 or 0", (given) => given !== "0");

const within = (value: number | undefined, least: number, most: number): number | undefined =>
  value !== undefined && value >= least && value <= most ? value : undefined;

export const wholeNumber = (least: number = 1, most: number = 99_999_999): Kind<number> =>
  parsedBy(`a whole number from ${least} to ${most}`, (given) =>
    /^\d+$/.test(given) ? within(Number(given), least, most) : undefined,
  );

/** Its value is in MiB. */
export const size: Kind<number> = parsedBy("a size, such as 512M or 4G", (given) =>
  within(parseMib(given), 1, 2_000_000),
);

export const origin = (example: string): Kind<string> =>
  parsedBy(`an address with no path, such as ${example}`, (given) => {
    const url = URL.canParse(given) ? new URL(given) : undefined;
    return url && /^https?:$/.test(url.protocol) && url.href === `${url.origin}/` ? url.origin : undefined;
  });

/** Items between commas or spaces. One bad item refuses the list. */
function listOf<Item>(expected: string, parse: (text: string) => Item | undefined): Kind<Item[]> {
  return parsedBy(expected, (given) => {
    const items = (given.match(/[^\s,]+/g) ?? []).map(parse);
    return items.every((item) => item !== undefined) ? items : undefined;
  });
}

const AddressOrRange = z.union([z.ipv4(), z.ipv6(), z.cidrv4(), z.cidrv6()]);

/** A range of no bits is refused: it would hold every address. */
export const addressRanges: Kind<string[]> = listOf(
  "addresses or ranges, such as 10.0.0.5,172.16.0.0/12",
  (given) => (given.endsWith("/0") ? undefined : AddressOrRange.safeParse(given).data),
);

/** An address or a range that builds may reach, on one port or on all. */
export interface Opening {
  range: string;
  port?: number;
}

const isIPv4 = (host: string): boolean => z.ipv4().safeParse(host).success;

function parseOpening(given: string): Opening | undefined {
  const [, host = "", bits, port] = /^([^/:]+)(?:\/(\d+))?(?::(\d+))?$/.exec(given) ?? [];
  const address = host === "localhost" ? "127.0.0.1" : host;
  const fits = Number(bits ?? 32) <= 32 && within(Number(port ?? 1), 1, 65535);
  // All of loopback would include the service's own sockets.
  const isTooWide = address.startsWith("127.") && (bits || !port);
  if (!isIPv4(address) || !fits || isTooWide) return undefined;
  return { range: bits ? `${address}/${bits}` : address, ...(port && { port: Number(port) }) };
}

export const openings: Kind<Opening[]> = listOf(
  "IPv4 addresses or ranges, with a port for loopback, such as 10.1.0.0/16,127.0.0.1:5000",
  parseOpening,
);

export interface Registry {
  /** With its port, if one was given. */
  host: string;
  /** What builds must be allowed to reach, if the registry is named by its address. */
  opening?: Opening;
}

export const registry: Kind<Registry> = parsedBy(
  "a registry's host, such as mirror.example.com or 127.0.0.1:5000",
  (given) => {
    const [, host, name = "", port = "443"] = /^(?:https?:\/\/)?(([\w.-]+)(?::(\d+))?)\/?$/.exec(given) ?? [];
    if (!host) return undefined;
    if (name !== "localhost" && !isIPv4(name)) return { host };
    const opening = parseOpening(`${name}:${port}`);
    return opening && { host, opening };
  },
);
