// The matches of iptables that remember earlier packets.

import type { Extension, Section } from "./iptables-options.ts";
import { newMeter } from "./nft-sets.ts";
import { Refusal, unsupported } from "./report.ts";
import type { Field, MeterKey, Rate } from "./rules.ts";
import { parseMask, rateOf, SECONDS_IN } from "./values.ts";

/** Linux's defaults. */
const [BURST, RECENT_SIZE, MAX_HITS] = [5, 100, 255];
const HASHED_FIELDS = new Map<string, Field>([
  ["srcip", "source"],
  ["dstip", "destination"],
  ["srcport", "sourcePort"],
  ["dstport", "destinationPort"],
]);

/** Like `10/min`. The unit may be cut short, and is the second if there is none. */
function parseRate(text: string, burst: number, isOver: boolean): { rate: Rate; seconds: number } {
  const [, count, unit = "second"] = /^(\d+)(?:\/([a-z]+))?$/.exec(text.toLowerCase()) ?? [];
  const [, seconds] = [...SECONDS_IN].find(([name]) => name.startsWith(unit)) ?? [];
  if (!count || !seconds) throw unsupported(text);
  return { rate: rateOf(Number(count), seconds, burst, { isOver, countsBytes: false }), seconds };
}

const addressBits = ({ family }: Section): number => (family === 4 ? 32 : 128);

export const limit: Extension = {
  options: "limit= limit-burst=",
  apply(options, draft) {
    const { rate } = parseRate(
      options.get("limit")?.value ?? "3/hour",
      options.number("limit-burst", BURST),
      false,
    );
    draft.step({ kind: "limit", rate });
  },
};

export const hashlimit: Extension = {
  options: `!hashlimit-upto|hashlimit= !hashlimit-above= hashlimit-burst= hashlimit-mode= hashlimit-name=
    hashlimit-srcmask= hashlimit-dstmask= hashlimit-htable-size= hashlimit-htable-max= hashlimit-htable-expire=
    hashlimit-htable-gcinterval=`,
  apply(options, draft, section) {
    const given = options.require("hashlimit-upto", "hashlimit-above");
    const isOver = (given.name === "hashlimit-above") !== given.not;
    const { rate, seconds } = parseRate(given.value, options.number("hashlimit-burst", BURST), isOver);
    const modes = options.get("hashlimit-mode")?.value.split(",") ?? [];
    const unknown = modes.find((mode) => !HASHED_FIELDS.has(mode));
    if (unknown !== undefined) throw unsupported(unknown);
    const most = addressBits(section);
    const key: MeterKey = [...HASHED_FIELDS]
      .filter(([mode]) => modes.includes(mode))
      .map(([mode, field]) => ({
        field,
        bits: mode.endsWith("port") ? 16 : options.number(`hashlimit-${mode.slice(0, 3)}mask`, most, most),
      }));
    const name = `hashlimit ${section.family} ${options.require("hashlimit-name").value}`;
    const shared = section.meters.get(name) ?? {
      meter: newMeter(options.number("hashlimit-htable-max", 0) || undefined),
      rate,
    };
    section.meters.set(name, shared);
    const timeoutMs = options.number("hashlimit-htable-expire", 1000 * seconds);
    draft.step({
      kind: "meter",
      use: "require",
      meter: shared.meter,
      key,
      timeoutMs,
      rate: { ...(shared.rate ?? rate), isOver },
    });
  },
};

export const connlimit: Extension = {
  options: "!connlimit-upto= !connlimit-above= connlimit-mask= connlimit-saddr connlimit-daddr",
  apply(options, draft, section) {
    const { name, not } = options.require("connlimit-upto", "connlimit-above");
    const field = options.get("connlimit-daddr") ? "destination" : "source";
    const key: MeterKey = [
      { field, bits: options.number("connlimit-mask", addressBits(section), addressBits(section)) },
    ];
    const connections = { most: options.number(name, 0), isOver: (name === "connlimit-above") !== not };
    draft.step({ kind: "meter", use: "require", meter: newMeter(), key, timeoutMs: 0, connections });
  },
};

export const recent: Extension = {
  options: "!set !rcheck !update !remove seconds= hitcount= reap rttl name= mask= rsource rdest",
  apply(options, draft, section) {
    const { name: use, not } = options.require("set", "rcheck", "update", "remove");
    const name = `recent ${section.family} ${options.get("name")?.value ?? "DEFAULT"}`;
    const bits = parseMask(options.get("mask")?.value ?? `${addressBits(section)}`, section.family);
    const shared = section.meters.get(name) ?? { meter: newMeter(RECENT_SIZE), bits };
    section.meters.set(name, shared);
    const [seconds, hits] = [options.number("seconds", 0), options.number("hitcount", 0, MAX_HITS)];
    if ((seconds || hits) && (use === "set" || use === "remove"))
      throw new Refusal(`--${use} takes neither --seconds nor --hitcount.`);
    shared.meter.stamps = Math.max(shared.meter.stamps, hits, 1);
    const field = options.get("rsource", "rdest")?.name === "rdest" ? "destination" : "source";
    draft.step({
      kind: "recent",
      use: use as "set" | "rcheck" | "update" | "remove",
      meter: shared.meter,
      key: [{ field, bits: shared.bits ?? bits }],
      seconds,
      hits,
      negated: not,
      needsSameTtl: !!options.get("rttl"),
    });
  },
};
