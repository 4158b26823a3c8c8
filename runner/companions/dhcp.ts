/**
 * DHCP for a foreign guest (RFC 2131), with one address to give. dnsmasq would need NET_ADMIN for this, and
 * nothing that parses a guest's packets in C may have a capability.
 */
import { nodeScript, runChecked } from "../../host/child.ts";
import type { Namespace } from "../../host/namespace.ts";
import { requireTool } from "../../host/tools.ts";
import { NETWORK } from "../machine.ts";
import type { Service } from "./service.ts";

/** Prepares the namespace, and gives the service to start in it. */
export async function dhcpService(namespace: Namespace): Promise<Service> {
  const { guest, host, mask, resolver, mac, tap } = NETWORK;
  // This spares the first request to a guest that was still booting ARP's wait of a second.
  await runChecked(
    namespace.enter([requireTool("ip"), "neighbour", "replace", guest, "lladdr", mac, "dev", tap]),
  );
  const command = nodeScript(new URL("./dhcp-server.mjs", import.meta.url), guest, host, mask, resolver);
  return { name: "The DHCP server", command, ready: /^ready/ };
}
