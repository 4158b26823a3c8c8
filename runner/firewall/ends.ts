/** The two namespaces that a router joins: the guest's own, and a far one that takes its second tap. */
import { type Command, runChecked } from "../../host/child.ts";
import { Namespace } from "../../host/namespace.ts";
import { sandboxUid } from "../../host/sandbox.ts";
import { requireTool } from "../../host/tools.ts";
import type { Guest } from "../guest/guest.ts";
import { FAR_NETWORK, NETWORK } from "../machine.ts";

/** Linux's default. A slow router would take long to work off a flood from a longer queue. */
const QUEUE_LENGTH = 1000;

export function configure(namespace: Namespace, lines: string[]): Promise<string> {
  const command: Command = [requireTool("ip"), "-batch", "-"];
  return runChecked(namespace.enter(command), { input: `${lines.join("\n")}\n` });
}

/** The hypervisor opens it here, and keeps it when it moves. */
export async function addFarTap(namespace: Namespace): Promise<void> {
  await configure(namespace, [`tuntap add ${FAR_NETWORK.tap} mode tap vnet_hdr user ${sandboxUid}`]);
}

/** Call it once the guest runs. Each namespace's only route is through the guest. It is closed with the guest. */
export async function openFarEnd(guest: Guest): Promise<Namespace> {
  const { tap, host, guest: gateway } = FAR_NETWORK;
  const far = guest.own(await Namespace.create(undefined, guest.namespace));
  await configure(guest.namespace, [
    `link set ${tap} netns ${far.pid}`,
    `link set ${NETWORK.tap} txqueuelen ${QUEUE_LENGTH}`,
    `route add default via ${NETWORK.guest}`,
  ]);
  await configure(far, [
    `link set ${tap} addrgenmode none txqueuelen ${QUEUE_LENGTH}`,
    `address add ${host}/${NETWORK.prefixBits} dev ${tap}`,
    `link set ${tap} up`,
    `route add default via ${gateway}`,
  ]);
  return far;
}
