// The targets of iptables, which `-j` names.

import { type Extension, type Options, parseMasked } from "./iptables-options.ts";
import { unsupported } from "./report.ts";
import { type MarkField, narrow, type Step, type Translation } from "./rules.ts";
import {
  DSCP_CLASSES,
  MAX_WORD,
  PORT_UNREACHABLE,
  parseDestination,
  parseNumber,
  UNREACHABLE_CODES,
} from "./values.ts";

const MARK_OPTIONS = "set-xmark= set-mark= and-mark= or-mark= xor-mark=";
const NAT_OPTIONS = "random random-fully persistent";

const verdict = (kind: "accept" | "drop" | "return"): Extension => ({
  options: "",
  apply: (_, draft) => draft.end({ kind }),
});

const stepping = (options: string, stepOf: (options: Options) => Step): Extension => ({
  options,
  apply: (given, draft) => draft.step(stepOf(given)),
});

function setMark(options: Options, to: MarkField): Step {
  const { name, value: text } = options.require(...(MARK_OPTIONS.match(/[\w-]+/g) ?? []));
  const [value, mask] = parseMasked(text);
  const cleared =
    { "set-xmark": mask, "set-mark": mask | value, "and-mark": ~value, "or-mark": value }[name] ?? 0;
  return {
    kind: "mark",
    to,
    from: to,
    keep: ~cleared >>> 0,
    take: 0,
    value: name === "and-mark" ? 0 : value,
  };
}

const connmark: Extension = {
  options: `${MARK_OPTIONS} save-mark restore-mark mask= nfmask= ctmask=`,
  apply(options, draft) {
    const copy = options.get("save-mark", "restore-mark")?.name;
    const [packet = 0, flow = 0] = ["nfmask", "ctmask"].map((it) =>
      options.number(it, options.number("mask", MAX_WORD)),
    );
    draft.test("hasFlow", 1);
    if (!copy) draft.step(setMark(options, "flowMark"));
    else if (copy === "save-mark")
      draft.step({ kind: "mark", to: "flowMark", from: "mark", keep: ~flow >>> 0, take: packet, value: 0 });
    else
      draft.step({ kind: "mark", to: "mark", from: "flowMark", keep: ~packet >>> 0, take: flow, value: 0 });
  },
};

function translating(type: Translation["type"], option: string): Extension {
  const takesAddress = type === "snat" || type === "dnat";
  return {
    options: `${option}= ${NAT_OPTIONS}`,
    apply(options, draft, { family }) {
      const text = (takesAddress ? options.require(option) : options.get(option))?.value;
      draft.end({
        kind: "translate",
        type,
        ...(text && parseDestination(takesAddress ? text : `:${text}`, family)),
        isRandom: !!options.get("random", "random-fully"),
        isPersistent: !!options.get("persistent"),
      });
    },
  };
}

const reject: Extension = {
  options: "reject-with=",
  apply(options, draft, { family }) {
    const name = options
      .get("reject-with")
      ?.value.replace(/^icmp6?-/, "")
      .replace(/-unreach$/, "-unreachable");
    if (!name) return draft.end({ kind: "reject", codes: PORT_UNREACHABLE });
    if (name === "tcp-reset" || name === "tcp-rst") {
      narrow(draft.first, "protocol", 6);
      return draft.end({ kind: "reset" });
    }
    if (!UNREACHABLE_CODES[family].has(name)) throw unsupported(name);
    const code = parseNumber(name, UNREACHABLE_CODES[family], 255);
    draft.end({ kind: "reject", codes: [code, code] });
  },
};

const hopLimit = (name: string): Extension =>
  stepping(`${name}-set= ${name}-inc= ${name}-dec=`, (options) => {
    const given = options.require(`${name}-set`, `${name}-inc`, `${name}-dec`).name;
    const change = given.endsWith("set") ? "set" : given.endsWith("inc") ? "add" : "subtract";
    return { kind: "hopLimit", change, value: options.number(given, 0, 255) };
  });

export const TARGETS = new Map<string, Extension>(
  Object.entries({
    ACCEPT: verdict("accept"),
    DROP: verdict("drop"),
    RETURN: verdict("return"),
    REJECT: reject,
    LOG: stepping(
      "log-prefix= log-level= log-tcp-sequence log-tcp-options log-ip-options log-uid log-macdecode",
      (options) => ({ kind: "log", prefix: options.get("log-prefix")?.value ?? "" }),
    ),
    NFLOG: stepping("nflog-prefix= nflog-group= nflog-range= nflog-size= nflog-threshold=", (options) => ({
      kind: "log",
      prefix: options.get("nflog-prefix")?.value ?? "",
    })),
    MARK: stepping(MARK_OPTIONS, (options) => setMark(options, "mark")),
    CONNMARK: connmark,
    TCPMSS: stepping("set-mss= clamp-mss-to-pmtu", (options) => {
      const { name } = options.require("set-mss", "clamp-mss-to-pmtu");
      return { kind: "clamp", mss: name === "set-mss" ? Math.max(1, options.number(name, 0, 65535)) : 0 };
    }),
    NOTRACK: stepping("", () => ({ kind: "notrack" })),
    CT: stepping("notrack", (options) => options.require("notrack") && { kind: "notrack" }),
    TTL: hopLimit("ttl"),
    HL: hopLimit("hl"),
    DSCP: stepping("set-dscp|set-dscp-class=", (options) => ({
      kind: "dscp",
      value: parseNumber(options.require("set-dscp").value, DSCP_CLASSES, 63),
    })),
    SNAT: translating("snat", "to-source"),
    DNAT: translating("dnat", "to-destination"),
    MASQUERADE: translating("masquerade", "to-ports"),
    REDIRECT: translating("redirect", "to-ports"),
  }),
);
