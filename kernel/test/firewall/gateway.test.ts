import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import type { Command } from "../../../host/child.ts";
import { compare, compareGateway, NFT } from "./compare.ts";
import { datagramOf, type Frame, framesOf, icmp, tcp, udp, words } from "./frames.ts";
import { Random } from "./random.ts";
import { type Send, TOPOLOGY, throughLinux, throughOurs } from "./routers.ts";
import { connection, TELLING_RULES } from "./segments.ts";
import { wayBack } from "./visits.ts";

const masquerade = (flags: string): string =>
  `table ip n { chain c { type nat hook postrouting priority srcnat; meta l4proto { udp, icmp } masquerade ${flags}; }; }\n`;

test("seeded gateways give out the packets that Linux does", async () => {
  const kinds = new Set([...(await compareGateway(1)), ...(await compareGateway(2))]);
  expect([...kinds].sort()).toEqual(["dropped", "forwarded", "icmp", "reset"]);
});

test("TCP's flags, windows and checksums are judged as by Linux", async () => {
  const random = new Random(1);
  const frames = Array.from({ length: 25 }, (_, at) => connection(random, 2000 + at)).flat();
  const { outcomes } = await compare([[NFT, TELLING_RULES]], frames);
  expect(new Set(outcomes.map(([it]) => it?.slice(14, 16))).size).toBe(5);
});

test.each([
  ["", 17, 5000, [1024, 65535]],
  ["", 17, 123, [1, 511]],
  ["to :7000-7009 random", 17, 5000, [7000, 7009]],
  ["", 1, 5000, [0, 65535]],
])(
  "with masquerade %j, clients of protocol %i with one port %i each get their own",
  async (flags, protocol, port, [low = 0, high = 0]) => {
    const clients = [1, 2, 3, 4].map((host) => `10.1.0.${host}`);
    const script = async (send: Send): Promise<void> => {
      const payload = protocol === 1 ? icmp(8, 0, port) : udp(port, 53);
      const arrived = await send(
        clients.flatMap((source) =>
          framesOf({ side: 0, source, destination: "10.2.0.1", protocol, payload }),
        ),
      );
      const ways = arrived.flatMap((frame) => wayBack(frame) ?? []);
      const ports = ways.map((it) => (protocol === 1 ? it.id : it.ports[1]));
      expect(new Set(ports.filter((it) => it >= low && it <= high)).size).toBe(clients.length);
      const answers = await send(
        ways.flatMap((it) =>
          framesOf({ ...it.ends, payload: protocol === 1 ? icmp(0, 0, it.id) : udp(...it.ports) }),
        ),
      );
      const reached = answers
        .map(datagramOf)
        .map((it) => [it.destination, it.payload.readUInt16BE(protocol === 1 ? 4 : 2)]);
      expect(reached).toEqual(clients.map((client) => [client, port]));
    };
    await throughLinux([[NFT, masquerade(flags)]], script);
    await throughOurs(masquerade(flags), script);
  },
);

test.each<[Command, string]>([
  [
    NFT,
    "table ip t { chain c { type filter hook forward priority 0; ct state new meter m { ip saddr ct count over 2 } drop; }; }",
  ],
  [
    ["iptables-nft-restore"],
    "*filter\n-A FORWARD -p tcp --syn -m connlimit --connlimit-above 2 -j DROP\nCOMMIT\n",
  ],
])("%j limits a client's open connections as Linux does", async (command, rules) => {
  const [SYN, RESET] = [2, 0x14];
  const steps = [
    [1, 1, SYN],
    [1, 2, SYN],
    [1, 3, SYN],
    [2, 1, SYN],
    [1, 1, RESET],
    [1, 4, SYN],
    [1, 5, SYN],
  ] as const;
  const { outcomes } = await compare([[command, rules]], async (send) => {
    for (const [host, port, flags] of steps) {
      await send(
        framesOf({
          side: 0,
          source: `10.1.0.${host}`,
          destination: "10.2.0.1",
          protocol: 6,
          payload: tcp(port, 80, flags, { ack: 0 }),
        }),
      );
      // Linux recounts at most once in a tick of its clock.
      await sleep(25);
    }
  });
  expect(outcomes.map((it) => it.length)).toEqual([1, 1, 0, 1, 1, 1, 0]);
});

test("a VLAN is an interface of its own, and a rule logs what crosses it", async () => {
  const lab = { name: "lab", addresses: ["10.0.7.15/24"], vlan: { parent: "eth0", id: 7 } };
  const rules = `table ip t { chain c { type filter hook forward priority 0; policy drop
    iifname lab udp dport 53 log prefix "asked: " accept
    oifname lab accept; }; }`;
  const tagged = (id: number, frames: Frame[]): Frame[] =>
    frames.map(([side, bytes]) => [
      side,
      Buffer.concat([bytes.subarray(0, 12), words(0x8100, id), bytes.subarray(12)]),
    ]);
  const question = framesOf({
    side: 0,
    source: "10.0.7.9",
    destination: "10.2.0.1",
    protocol: 17,
    payload: udp(9, 53),
  });
  const answer = framesOf({
    side: 1,
    source: "10.2.0.1",
    destination: "10.0.7.9",
    protocol: 17,
    payload: udp(53, 9),
  });
  const whoHas = words(
    -1,
    -1,
    -1,
    0x200,
    0,
    9,
    0x806,
    1,
    0x800,
    0x604,
    1,
    0x200,
    0,
    9,
    0xa00,
    0x709,
    0,
    0,
    0,
    0xa00,
    0x70f,
  );
  await throughOurs(
    rules,
    async (send) => {
      expect(await send([...tagged(7, [[0, whoHas]]), ...question, ...tagged(8, question)])).toEqual([]);
      expect((await send(tagged(7, question))).map(datagramOf)).toMatchObject([
        { side: 1, source: "10.0.7.9" },
      ]);
      const out = await send(answer);
      expect(
        out.map(([side, bytes]) => `${side} ${bytes.toString("hex", 12, 18)} ${bytes.toString("hex", 30)}`),
      ).toEqual([`0 810000070800 ${answer[0]?.[1].toString("hex", 26)}`]);
    },
    {
      settings: { interfaces: [...TOPOLOGY.interfaces, lab] },
      async after(guest) {
        const line = "asked: IN=lab OUT=eth1 SRC=10.0.7.9 DST=10.2.0.1 LEN=32 TTL=63 PROTO=UDP SPT=9 DPT=53";
        await guest.until(() => guest.console.text().includes(line) || undefined, 20_000);
        expect(guest.console.text()).toContain(line);
      },
    },
  );
});
