import { expect, test } from "vitest";
import { compare, compareSeed, NFT } from "./compare.ts";
import { type Datagram, framesOf, icmp, tcp, udp } from "./frames.ts";

test("seeded rulesets give each packet the fate that Linux does", async () => {
  const kinds = new Set<string>();
  for (const seed of [1, 2, 3, 4, 6]) for (const kind of await compareSeed(seed)) kinds.add(kind);
  expect([...kinds].sort()).toEqual(["dropped", "forwarded", "icmp", "reset"]);
});

test.each(["qemu-microvm", "qemu-q35"] as const)(
  "on %s, TTL, MTU and routes are handled as by Linux",
  async (hypervisor) => {
    const frames = [
      { source: "10.1.0.1", destination: "10.2.0.1", nowhere: "10.9.0.1", own: "10.0.3.15", ping: [1, 8] },
      { source: "fd01::1", destination: "fd02::1", nowhere: "fd09::1", own: "fd00:3::15", ping: [58, 128] },
    ].flatMap(({ nowhere, own, ping: [protocol = 0, type = 0], ...ends }) => {
      const changes: Partial<Datagram>[] = [
        { hops: 2 },
        { hops: 1 },
        { destination: nowhere },
        { payload: udp(1, 2, 1400), dontFragment: true },
        { payload: udp(1, 2, 1400) },
        { destination: own },
        { destination: own, protocol: 6, payload: tcp(1, 2, 2) },
        { destination: own, protocol, payload: icmp(type, 0, 1) },
      ];
      return changes.flatMap((change) =>
        framesOf({ side: 0, ...ends, protocol: 17, payload: udp(1, 2), ...change }),
      );
    });
    const { outcomes } = await compare([[NFT, "table inet empty {\n}\n"]], frames, { hypervisor });
    const kinds = outcomes.map((all) => all.map((it) => /icmp \S+|[a-z]+/.exec(it)?.[0]).join());
    expect(kinds).toEqual([
      ...[
        "forwarded",
        "icmp 11/0",
        "icmp 3/0",
        "icmp 3/4",
        "forwarded,forwarded",
        "icmp 3/3",
        "reset",
        "icmp 0/0",
      ],
      ...["forwarded", "icmp 3/0", "icmp 1/0", "icmp 2/0", "icmp 2/0", "icmp 1/4", "reset", "icmp 129/0"],
    ]);
  },
);
