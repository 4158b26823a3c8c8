import { expect, test } from "vitest";
import { compare, compareGateway, compareSeed, NFT } from "./compare.ts";
import { type Frame, framesOf, udp } from "./frames.ts";
import { nftRuleset, Random, traffic } from "./random.ts";
import { throughOurs } from "./routers.ts";
import { connection, TELLING_RULES } from "./segments.ts";

test.each(Array.from({ length: 24 }, (_, at) => 7 + at))("seed %i matches Linux", async (seed) => {
  expect(new Set(await compareSeed(seed)).size).toBeGreaterThan(1);
});

test.each(Array.from({ length: 24 }, (_, at) => 3 + at))("gateway %i matches Linux", async (seed) => {
  expect(new Set(await compareGateway(seed)).size).toBeGreaterThan(1);
});

test.each([2, 3, 4])("the TCP connections of seed %i are judged as by Linux", async (seed) => {
  const random = new Random(seed);
  await compare(
    [[NFT, TELLING_RULES]],
    Array.from({ length: 100 }, (_, at) => connection(random, 2000 + at)).flat(),
  );
});

test("counters count what those of nftables do", async () => {
  const random = new Random(1);
  const rules = nftRuleset(random, false).replace(
    "chain local",
    'chain z {\ntype filter hook forward priority -99; counter comment "last"\n}\nchain local',
  );
  const numbered = rules.split("\n").map((line, at) => line.replace(/"(line \d+|last)"/, `"line ${at + 1}"`));
  const ours = new Map<string, string>();
  const { listing } = await compare([[NFT, numbered.join("\n")]], traffic(random, 100), {
    async after(guest) {
      // Counters are logged every ten seconds.
      await guest.until(() => undefined, 21_000);
      for (const [, line = "", count = ""] of guest.console.text().matchAll(/Rule at line (\d+): (.*)\./g))
        ours.set(line, count);
    },
  });
  const theirs = listing.split("\n").flatMap((rule): [string, string][] => {
    const counts = [...rule.matchAll(/counter packets (\d+) bytes (\d+)/g)];
    const [packets, bytes] = [1, 2].map((at) => counts.reduce((sum, it) => sum + Number(it[at]), 0));
    return packets ? [[/"line (\d+)"/.exec(rule)?.[1] ?? "", `${packets} packets, ${bytes} bytes`]] : [];
  });
  expect(theirs.length).toBeGreaterThan(3);
  expect(ours).toEqual(new Map(theirs));
});

test("damaged frames do not stop the router", async () => {
  const random = new Random(5);
  const damaged = traffic(random, 1500).map(([side, bytes]): Frame => {
    const copy = Buffer.from(
      bytes.subarray(0, random.pick(bytes.length, bytes.length, 15 + random.below(80))),
    );
    // IPv4's own header is left alone, since its checksum would end the matter there.
    const from = Math.min(copy[12] === 8 ? 34 : 14, copy.length - 1);
    for (const at of random.some(1, 3, () => from + random.below(Math.min(60, copy.length - from)))) {
      copy[at] = random.pick(0, 44, 60, 255, random.below(256));
    }
    return [side, copy];
  });
  const last = framesOf({
    side: 0,
    source: "10.1.0.1",
    destination: "10.2.0.1",
    protocol: 17,
    payload: udp(1, 2),
  });
  const rules = `table inet t {
      chain c {
        type filter hook forward priority 0
        tcp option maxseg size set rt mtu log
        ct state invalid reject
        tcp dport 22 reject with tcp reset
      }
      chain n { type nat hook postrouting priority 100; masquerade; }
    }`;
  expect((await throughOurs(rules, [...damaged, ...last])).at(-1)?.outcome[0]).toMatch(/^1 forwarded/);
});
