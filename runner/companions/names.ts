/** dnsmasq, which gives a guest its companions' addresses. It knows no other name, unless it has a server to ask. */
import { runChecked } from "../../host/child.ts";
import type { Namespace } from "../../host/namespace.ts";
import { requireTool } from "../../host/tools.ts";
import { NETWORK } from "../machine.ts";
import type { Service } from "./service.ts";

const PREPARE = `"$0" address add ${NETWORK.resolver}/32 dev lo && echo 0 >/proc/sys/net/ipv4/ip_unprivileged_port_start`;

/** Prepares the namespace, and gives the service to start in it. */
export async function nameService(
  namespace: Namespace,
  names: string[],
  upstream?: string,
): Promise<Service> {
  const program = requireTool("dnsmasq");
  await runChecked(namespace.enter(["/bin/sh", "-c", PREPARE, requireTool("ip")]));
  const command = [
    ...[program, "--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts"],
    upstream ? `--server=${upstream}` : "--address=/#/",
    ...names.flatMap((name) => [`--host-record=${name},${NETWORK.host}`, `--local=/${name}/`]),
  ];
  return { name: "dnsmasq", program, command, ready: /started, version/ };
}
