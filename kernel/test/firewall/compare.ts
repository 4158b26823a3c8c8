// Seeded rulesets, with Linux as the oracle.

import { expect } from "vitest";
import type { Command } from "../../../host/child.ts";
import { iptablesGateway, nftGateway } from "./gateways.ts";
import { iptablesRuleset, nftRuleset, Random, traffic } from "./random.ts";
import { type Options, type Traffic, throughLinux, throughOurs } from "./routers.ts";
import { visits } from "./visits.ts";

export const NFT: Command = ["nft", "-f", "-"];

/** Returns what both did. */
export async function compare(
  loads: [Command, string][],
  sent: Traffic,
  options?: Options,
): Promise<{ outcomes: string[][]; listing: string }> {
  const rules = loads.map(([, text]) => text).join("");
  const { exchanges, listing } = await throughLinux(loads, sent);
  const ours = await throughOurs(rules, sent, options);
  expect(exchanges.length).toBeGreaterThan(0);
  const differences = exchanges.flatMap(({ frame: [side, bytes], outcome }, at) =>
    String(ours[at]?.outcome) === String(outcome)
      ? []
      : `Frame ${at} on ${side}: ${bytes.toString("hex", 14, 90)}\n ours:  ${String(ours[at]?.outcome).slice(0, 240)}\n Linux: ${String(outcome).slice(0, 240)}`,
  );
  if (differences.length > 0)
    expect.fail(`${differences.length} differ.\n${differences.slice(0, 3).join("\n")}\n${rules}`);
  return { outcomes: exchanges.map(({ outcome }) => outcome), listing };
}

/** Every third seed is for iptables, and every other one has states. Returns the kinds of outcome that it met. */
export async function compareSeed(seed: number): Promise<string[]> {
  const [random, hasState] = [new Random(seed), seed % 2 === 0];
  const loads: [Command, string][] =
    seed % 3 === 0
      ? [false, true].map((v6) => [
          [`ip${v6 ? "6" : ""}tables-nft-restore`],
          iptablesRuleset(random, v6, hasState),
        ])
      : [[NFT, nftRuleset(random, hasState)]];
  const { outcomes } = await compare(loads, traffic(random, 150));
  return outcomes.map(([first]) => first?.split(" ")[1] ?? "dropped");
}

/** The same for a gateway, with NAT, marks, limits and meters. Every other seed is for iptables. */
export async function compareGateway(seed: number): Promise<string[]> {
  const random = new Random(seed);
  const loads: [Command, string][] =
    seed % 2 === 0
      ? [false, true].map((v6) => [[`ip${v6 ? "6" : ""}tables-nft-restore`], iptablesGateway(random, v6)])
      : [[NFT, nftGateway(random)]];
  const { outcomes } = await compare(loads, visits(seed, 80));
  return outcomes.map(([first]) => first?.split(" ")[1] ?? "dropped");
}
