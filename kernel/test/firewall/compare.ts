// Seeded rulesets, with Linux as the oracle.

import { expect } from "vitest";
import type { Command } from "../../../host/child.ts";
import type { Frame } from "./frames.ts";
import { iptablesRuleset, nftRuleset, Random, traffic } from "./random.ts";
import { throughLinux, throughOurs } from "./routers.ts";

export const NFT: Command = ["nft", "-f", "-"];

/** Returns what both did. */
export async function compare(
  loads: [Command, string][],
  frames: Frame[],
  options?: Parameters<typeof throughOurs>[2],
): Promise<{ outcomes: string[][]; listing: string }> {
  const rules = loads.map(([, text]) => text).join("");
  const linux = await throughLinux(loads, frames);
  const ours = await throughOurs(rules, frames, options);
  expect(linux.outcomes).toHaveLength(frames.length);
  const differences = frames.flatMap(([side, bytes], at) =>
    String(ours[at]) === String(linux.outcomes[at])
      ? []
      : `Frame ${at} on ${side}: ${bytes.toString("hex", 14, 90)}\n ours:  ${String(ours[at]).slice(0, 200)}\n Linux: ${String(linux.outcomes[at]).slice(0, 200)}`,
  );
  if (differences.length > 0)
    expect.fail(`${differences.length} differ.\n${differences.slice(0, 3).join("\n")}\n${rules}`);
  return linux;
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
