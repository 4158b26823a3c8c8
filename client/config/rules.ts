/** Reads a file of firewall rules. */
import { MAX_RULES_BYTES } from "../../core/config.ts";
import { UnikilnError } from "../../core/errors.ts";
import { decodeSource } from "../../core/text.ts";
import { readPart } from "../files/content.ts";
import { type Node, sizeOf } from "../files/tree.ts";

export function readRules(file: Node, name: string): string {
  const invalid = (fault: string): UnikilnError => new UnikilnError("invalid_config", `${name} ${fault}`);
  if (sizeOf(file) > MAX_RULES_BYTES) throw invalid("has over 16 MiB of rules. Gather them in sets.");
  const text = decodeSource(readPart(file, 0, MAX_RULES_BYTES), name);
  if (!/^[^\S\n\u2028\u2029]*[^#\s]/m.test(text))
    throw invalid("holds no rules. Was it saved without root's rights?");
  return text;
}
