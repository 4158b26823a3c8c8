/** The two namespaces that a router joins: the guest's own, and a far one that takes its second tap. */
import { type Command, runChecked } from "../../host/child.ts";
import { Namespace } from "../../host/namespace.ts";
import { sandboxUid } from "../../host/sandbox.ts";
import { requireTool } from "../../host/tools.ts";
import type { Guest } from "../guest/guest.ts";
import { FAR_NETWORK, NETWORK } from "../machine.ts";

/** Linux's default. A slow router would take long to work off a flood from a longer queue. */
const QUEUE_LENGTH = 1000;
const IPERF_PORT = 5201;

export function configure(namespace: Namespace, lines: string[]): Promise<string> {
  const command: Command = [requireTool("ip"), "-batch", "-"];
  return runChecked(namespace.enter(command), { input: `${lines.join("\n")}\n` });
}

/** The hypervisor opens it here, and keeps it when it moves. */
export async function addFarTap(namespace: Namespace): Promise<void> {
  await configure(namespace, [`tuntap add ${FAR_NETWORK.tap} mode tap vnet_hdr user ${sandboxUid}`]);
}

/** A host's address and the router's, on one network. */
export interface End {
  host: string;
  guest: string;
  prefixBits: number;
}

/** Where traffic from the guest's own namespace goes. */
export interface Path {
  far: Namespace;
  host: string;
  port: number;
}

/** Call it once the guest runs. Each namespace's only route is through the guest. The far one is closed with the guest. */
export async function openPath(
  guest: Guest,
  near: End = NETWORK,
  { host, guest: gateway, prefixBits }: End = { ...NETWORK, ...FAR_NETWORK },
  port = IPERF_PORT,
): Promise<Path> {
  const { tap } = FAR_NETWORK;
  const far = guest.own(await Namespace.create(undefined, guest.namespace));
  const renumbering = [
    `address flush dev ${NETWORK.tap}`,
    `address add ${near.host}/${near.prefixBits} dev ${NETWORK.tap}`,
  ];
  await configure(guest.namespace, [
    `link set ${tap} netns ${far.pid}`,
    `link set ${NETWORK.tap} txqueuelen ${QUEUE_LENGTH}`,
    ...(near === NETWORK ? [] : renumbering),
    `route add default via ${near.guest}`,
  ]);
  await configure(far, [
    `link set ${tap} addrgenmode none txqueuelen ${QUEUE_LENGTH}`,
    `address add ${host}/${prefixBits} dev ${tap}`,
    `link set ${tap} up`,
    `route add default via ${gateway}`,
  ]);
  return { far, host, port };
}
