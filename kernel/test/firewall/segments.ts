// Seeded TCP connections in which most segments are right, and the rest are off by a little or a lot.

import { type Frame, framesOf, type Side, tcp, words } from "./frames.ts";
import type { Random } from "./random.ts";

const [FIN, SYN, RST, ACK] = [1, 2, 4, 16];
const ADDRESSES = ["10.1.0.1", "10.2.0.1"] as const;
const SLIPS = [-200_000, -70_000, -3000, -101, -1, 1, 100, 999, 3000, 70_000, 2 ** 31];

/** Shows what tracking made of a segment: it is dropped, or has a DSCP for its flow's state and status. */
export const TELLING_RULES = `table ip t {
  chain c {
    type filter hook forward priority 0
    ct state invalid drop
    ct state established ip dscp set 1
    ct status assured ip dscp set 2
    ct status & confirmed == 0 ip dscp set 3
  }
}
`;

export function connection(r: Random, port: number): Frame[] {
  const next = [r.pick(0, 1000, 2 ** 32 - 500), r.pick(0, 5000, 2 ** 31 - 500)];
  const windows = [r.pick(0, 500, 2000, 65535), r.pick(100, 2000, 65535)];
  const segment = (side: Side, flags: number, isWrong: boolean): Frame[] => {
    const slip = (): number => (isWrong ? r.pick(0, r.pick(...SLIPS)) : 0);
    const [seq, ack] = [(next[side] ?? 0) + slip(), (next[1 - side] ?? 0) + slip()];
    const bytes = flags & (SYN | RST) ? 0 : r.pick(0, 0, 1, 100, 1000);
    const offer = [
      r.pick(words(), words(0x103, 0x300 | r.pick(0, 2, 7))),
      r.pick(words(), words(0x101, 0x402)),
    ];
    const edge = ack + r.pick(0, 100, 100_000);
    const sack =
      isWrong && r.below(4) === 0 ? words(0x101, 0x50a, ack >>> 16, ack, edge >>> 16, edge) : words();
    const options = flags & SYN ? Buffer.concat(offer) : sack;
    if (!isWrong) next[side] = seq + bytes + Number((flags & (SYN | FIN)) !== 0);
    const ports: [number, number] = side ? [80, port] : [port, 80];
    const payload = tcp(...ports, flags, {
      seq,
      ack: flags & ACK ? ack : 0,
      window: windows[side],
      options,
      bytes,
    });
    const frames = framesOf({
      side,
      source: ADDRESSES[side],
      destination: ADDRESSES[side ? 0 : 1],
      protocol: 6,
      payload,
    });
    if (isWrong && r.below(12) === 0)
      for (const [, frame] of frames) frame.writeUInt8(frame.readUInt8(50) ^ 1, 50);
    return frames;
  };
  const opening: [Side, number][] = [
    [0, SYN],
    [1, SYN | ACK],
    [0, ACK],
  ];
  const crossed: [Side, number][] = [
    [0, SYN],
    [1, SYN],
    [0, SYN | ACK],
    [1, SYN | ACK],
    [1, ACK],
  ];
  const talk = (): [Side, number][] => r.some(2, 8, () => [r.pick<Side>(0, 1), ACK]);
  const closer = r.pick<Side>(0, 1);
  const closing = r.pick<[Side, number][]>(
    [
      [closer, FIN | ACK],
      [closer ? 0 : 1, ACK],
      [closer ? 0 : 1, FIN | ACK],
      [closer, ACK],
    ],
    [[closer, r.pick(RST, RST | ACK)]],
    [],
  );
  const script = [
    ...r.pick(opening, opening, opening, opening, crossed, []),
    ...talk(),
    ...closing,
    ...opening,
    ...talk(),
  ];
  return script.flatMap(([side, flags]) => [
    ...(r.below(3) === 0
      ? segment(
          r.pick(0, 1),
          r.pick(ACK, ACK, ACK, RST, RST | ACK, SYN, SYN | ACK, FIN | ACK, r.below(64)),
          true,
        )
      : []),
    ...segment(side, flags, false),
  ]);
}
