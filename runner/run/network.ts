/**
 * What a guest of `unikiln run` can reach: its companions, the ports of the host's loopback that were named, and with
 * `egress` whatever else the host can. A benchmark's namespace gets none of this.
 *
 * The way out is slirp4netns, behind the namespace's own routing. Linux routes nothing to 127.0.0.0/8, the guest may
 * not address slirp4netns itself, and that has its own door to the loopback shut.
 */
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { connect } from "node:net";
import { invalidConfig, UnikilnError } from "../../core/errors.ts";
import { runChecked } from "../../host/child.ts";
import type { Dialer } from "../../host/dialer.ts";
import { startSlirp } from "../../host/slirp.ts";
import { findTool, requireTool } from "../../host/tools.ts";
import { nameService } from "../companions/names.ts";
import type { Service } from "../companions/service.ts";
import { type Forward, LOOPBACK } from "../forward.ts";
import type { Place } from "../guest/launch.ts";
import { NETWORK } from "../machine.ts";
import { HOST_NAME, REFUSED_SET, Refusals, TABLE } from "./refusals.ts";
import { Relays } from "./relays.ts";

export interface HostPort extends Pick<Forward, "protocol"> {
  port: number;
}

export interface Reach {
  egress?: boolean;
  hostPorts?: HostPort[];
}

/** From a range for documentation (RFC 5737), so that it hides no real host. */
const UPLINK = { device: "uplink", range: "198.51.100.0/24", resolver: "198.51.100.3" };
const OWN_RANGE = `${NETWORK.host}/${NETWORK.prefixBits}`;

/** Linux would drop these packets, or answer only one a second. A reset with no sequence number answers a SYN. */
function rules(egress: boolean | undefined): string {
  const closed = `${NETWORK.host} tcp flags & rst == rst tcp sequence 0`;
  const note = `meta l4proto { tcp, udp } add @${REFUSED_SET} { ip daddr . th dport }`;
  return `table ip ${TABLE} {
    set ${REFUSED_SET} { type ipv4_addr . inet_service; flags dynamic; size 16; }
    chain refuse { ${egress ? "" : `${note};`} meta l4proto tcp reject with tcp reset; reject; }
    chain from_guest {
      type filter hook prerouting priority 0;
      iifname != "${NETWORK.tap}" accept
      ip daddr { ${OWN_RANGE}, 224.0.0.0/3 } accept
      ${egress ? `ip daddr ${UPLINK.range}` : ""} goto refuse
    }
    chain to_guest { type filter hook output priority 0; ip saddr ${closed} add @${REFUSED_SET} { ip saddr . tcp sport }; }
    ${egress ? `chain out { type nat hook postrouting priority 100; oifname "${UPLINK.device}" masquerade; }` : ""}
  }\n`;
}

/** The rules are in place before there is a way out. */
async function route({ namespace, own }: Place, egress: boolean | undefined): Promise<void> {
  const forward = egress ? "grep -q 1 ip_forward || echo 1 >ip_forward" : ":";
  const script = `cd /proc/sys/net/ipv4; (echo 0 >icmp_ratelimit) 2>/dev/null || :; ${forward}; exec "$0" "$1"`;
  await runChecked(namespace.enter(["/bin/sh", "-ec", script, requireTool("nft"), rules(egress)]));
  if (!egress) return;
  const slirp = await startSlirp(namespace.pid, UPLINK.device, [
    `--cidr=${UPLINK.range}`,
    "--disable-host-loopback",
  ]);
  own({ close: () => slirp.kill() });
}

async function openHostPort(relays: Relays, dialer: Dialer, { port, protocol }: HostPort): Promise<void> {
  if (protocol === "udp") {
    return relays.serveDatagrams(await dialer.bind(NETWORK.host, port), async () => {
      const socket = createSocket("udp4");
      await once(socket.bind(0, LOOPBACK), "listening");
      return { socket, address: LOOPBACK, port };
    });
  }
  relays.serve(await dialer.listen(NETWORK.host, port), async () => {
    const socket = connect(port, LOOPBACK);
    await once(socket, "connect");
    return socket;
  });
}

/** Readies one boot's namespace, and gives the services to start in it. */
export async function furnishNetwork(
  place: Place,
  { egress, hostPorts = [] }: Reach,
  onNote: (sentence: string) => void,
): Promise<Service[]> {
  const { namespace, dialer, companions, own } = place;
  const refusals = own(new Refusals(onNote));
  try {
    await route(place, egress);
    refusals.watch(namespace);
  } catch (cause) {
    // With no rules a guest still has no way out. Its connections only take longer to fail.
    if (egress && cause instanceof UnikilnError && cause.code === "missing_tool") throw cause;
    const why = cause instanceof Error ? cause.message : cause;
    const remedy = "It needs nftables in this machine's kernel, and in a container a writable /proc/sys/net.";
    if (egress)
      throw new UnikilnError("missing_tool", `--egress cannot be set up (${why}). ${remedy}`, { cause });
  }

  const relays = own(new Relays());
  for (const hostPort of hostPorts) {
    await openHostPort(relays, dialer, hostPort).catch(() => {
      throw invalidConfig(`--host-port ${hostPort.port} is given twice. Give it once.`);
    });
  }
  if (!egress && companions.length + hostPorts.length === 0 && !findTool("dnsmasq")) return [];
  const names = await nameService(
    namespace,
    [...companions, HOST_NAME],
    egress ? UPLINK.resolver : undefined,
  );
  return [egress ? names : refusals.overhear(names)];
}
