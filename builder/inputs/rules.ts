// An nftables ruleset or the rules of iptables, by itself: it becomes a router.

import { dirname } from "node:path";
import { readRules, rulesOnHost } from "../../client/config/rules.ts";
import { scan } from "../../client/files/scan.ts";
import { decodeText } from "../../core/text.ts";
import { isIptables } from "../../formats/firewall/iptables.ts";
import type { InputKind } from "./kind.ts";

const NFT_INTERPRETER = /^#!.*\bnft\b/;
const NFT_STATEMENT =
  /^(flush ruleset|((add|create) )?table (\w+ )?\S+\s*(\{|$)|define \w+\s*=|include "|(delete|destroy|flush) table )/;

export const rules: InputKind = {
  matches({ name, start }) {
    const text = start && decodeText(start);
    if (!text || text.includes("\0")) return false;
    // A shell script that holds rules is a program.
    if (text.startsWith("#!")) return NFT_INTERPRETER.test(text);
    const first =
      text
        .split("\n")
        .map((line) => line.trim())
        .find((line) => line !== "" && !line.startsWith("#")) ?? "";
    return /\.nft$|\brules\.v[46]$/.test(name) || NFT_STATEMENT.test(first) || isIptables(first);
  },

  // What lies beside an upload is not the uploader's.
  load: async ({ path, name }, { untrusted }) => ({
    rules: readRules(scan(path, undefined), name, untrusted ? undefined : rulesOnHost(dirname(path))),
  }),
};
