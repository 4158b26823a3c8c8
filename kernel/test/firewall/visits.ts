// Seeded conversations through a gateway. Each end answers what reached it, and so follows whatever NAT did.

import {
  type Datagram,
  datagramOf,
  type Frame,
  framesOf,
  icmp,
  type Side,
  tcp,
  udp,
  words,
} from "./frames.ts";
import { Random } from "./random.ts";
import type { Send } from "./routers.ts";

export const SERVICES = [22, 53, 80, 443];
const [FIN, SYN, RST, ACK] = [1, 2, 4, 16];

export function ownAddress(v6: boolean, side: number): string {
  return v6 ? `fd00:${2 + side}::15` : `10.0.${2 + side}.15`;
}

/** The ends and ports of an answer to the frame, if the router forwarded it. */
export function wayBack(
  frame: Frame | undefined,
): { ends: Omit<Datagram, "payload">; ports: [number, number]; id: number } | undefined {
  if (!frame || [64, 255].includes(frame[1].readUInt8(frame[1][12] === 8 ? 22 : 21))) return undefined;
  const { side, source, destination, protocol, payload } = datagramOf(frame);
  const ports: [number, number] = [payload.readUInt16BE(2), payload.readUInt16BE(0)];
  return {
    ends: { side, source: destination, destination: source, protocol },
    ports,
    id: payload.readUInt16BE(4),
  };
}

async function visit(r: Random, port: number, send: Send): Promise<void> {
  const [v6, side, service] = [r.pick(false, true), r.pick<Side>(0, 0, 1), r.pick(...SERVICES)];
  const far = r.address(v6, 1 - side);
  const destination = r.pick(far, far, far, ownAddress(v6, 1), ownAddress(v6, 0));
  // Some claim to come from the other side.
  const ends = { side, source: r.address(v6, r.below(12) === 0 ? 1 - side : side), destination };
  const [control, request, reply] = v6 ? [58, 128, 129] : [1, 8, 0];
  const kind = r.pick("tcp", "tcp", "tcp", "udp", "refused", "expired", "large", "fragments", "ping");
  const [mss, trouble] = [r.pick(536, 1300, 1460), r.pick({ hops: 1 }, { dontFragment: true })];
  const forward = (protocol: number, payload: Buffer, more: Partial<Datagram> = {}, room?: number) =>
    send(framesOf({ ...ends, protocol, payload, ...more }, room));

  if (kind === "tcp") {
    const options = words(0x204, mss);
    const back = wayBack((await forward(6, tcp(port, service, SYN, { options })))[0]);
    if (!back) return;
    await send(framesOf({ ...back.ends, payload: tcp(...back.ports, SYN | ACK, { options }) }));
    await forward(6, tcp(port, service, ACK, { bytes: 9 }));
    await send(
      framesOf({ ...back.ends, payload: tcp(...back.ports, ACK | (port % 2 ? FIN : RST), { ack: 10 }) }),
    );
  } else if (kind === "ping") {
    const back = wayBack((await forward(control, icmp(request, 0, port)))[0]);
    if (back) await send(framesOf({ ...back.ends, payload: icmp(reply, 0, back.id) }));
  } else if (kind === "expired") {
    await forward(17, udp(port, service), { hops: 1 });
  } else {
    const [arrived] = await forward(17, udp(port, service));
    const back = wayBack(arrived);
    if (!back || !arrived) return;
    const answer = (payload: Buffer, more: Partial<Datagram> = {}, room?: number) =>
      send(framesOf({ ...back.ends, payload, ...more }, room));
    if (kind === "refused") {
      await answer(icmp(v6 ? 1 : 3, v6 ? 4 : 3, 0, arrived[1].subarray(14)), { protocol: control });
    } else if (kind === "fragments") {
      await answer(udp(...back.ports, 2000), {}, 1240);
      await forward(17, udp(port, service, 2000), {}, 1240);
    } else if (kind === "large") {
      await answer(udp(...back.ports, 1400), trouble);
      await forward(17, udp(port, service, 1400), trouble);
    } else {
      const [answered] = await answer(udp(...back.ports));
      if (answered && wayBack(answered))
        await forward(control, icmp(v6 ? 1 : 3, 1, 0, answered[1].subarray(14)));
    }
  }
}

/** No two have the same source port, so NAT need choose none. */
export function visits(seed: number, count: number): (send: Send) => Promise<void> {
  return async (send) => {
    const random = new Random(seed);
    for (let nth = 0; nth < count; nth++) await visit(random, 2000 + nth, send);
  };
}
