/** dnsmasq, which gives a guest its companions' addresses, and a foreign guest its own. It knows no other name. */
import { runChecked } from "../../host/child.ts";
import type { Namespace } from "../../host/namespace.ts";
import { requireTool } from "../../host/tools.ts";
import { NETWORK } from "../machine.ts";
import type { Service } from "./service.ts";

// The fixed neighbour entry spares the first request to a guest that was still booting ARP's wait of a second.
const PREPARE = `
set -e
"$1" address add ${NETWORK.resolver}/32 dev lo
[ "$2" != dhcp ] || "$1" neighbour replace ${NETWORK.guest} lladdr ${NETWORK.mac} dev ${NETWORK.tap} nud permanent
echo 0 >/proc/sys/net/ipv4/ip_unprivileged_port_start`;

/** With no ping and replies by broadcast, it needs no capability. */
const DHCP = [
  `--dhcp-range=${NETWORK.guest},${NETWORK.guest},${NETWORK.mask},24h`,
  `--dhcp-option=option:dns-server,${NETWORK.resolver}`,
  ...["--dhcp-authoritative", "--dhcp-broadcast", "--no-ping", "--leasefile-ro"],
];

/** Prepares the namespace, and gives the service to start in it. */
export async function nameService(
  namespace: Namespace,
  names: string[],
  addressing: "dhcp" | "static",
): Promise<Service> {
  const program = requireTool("dnsmasq");
  await runChecked(namespace.enter(["/bin/sh", "-c", PREPARE, "sh", requireTool("ip"), addressing]));
  const command = [
    [program, "--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--address=/#/"],
    names.map((name) => `--host-record=${name},${NETWORK.host}`),
    addressing === "dhcp" ? DHCP : [],
  ].flat();
  return { name: "dnsmasq", program, command, ready: /started, version/ };
}
