/**
 * A network namespace with no way out. It has no name: it lasts while a process is in it, so nothing is
 * left to clean up. Root makes it directly, and any other user inside a user namespace.
 */
import { accessSync, constants } from "node:fs";
import { UnikilnError } from "../core/errors.ts";
import { type Child, type Command, drain, firstOutput, startChild } from "./child.ts";
import { isRoot, sandboxUid } from "./sandbox.ts";
import { requireTool } from "./tools.ts";
import { userNamespaceRemedy } from "./user-namespaces.ts";

export interface Tap {
  name: string;
  /** The host's end, as `ADDRESS/BITS`. */
  address: string;
  /** By default, a random one. */
  mac?: string;
  /** The address of a peer that may be slow to acknowledge. TCP waits at least 2 s before it sends to it again. */
  slowPeer?: string;
}

const TUN_DEVICE = "/dev/net/tun";
const SETUP_TIMEOUT_MS = 30_000;

// The settings let a generator open connections quickly. A container may forbid them, which does no harm.
const HOLDER = `
printf '%s\\n' "$2" | "$1" -batch - || exit
cd /proc/sys/net/ipv4 && { echo 1024 65535 >ip_local_port_range; echo 1 >tcp_tw_reuse; } 2>/dev/null
echo
read -r _`;

function tapCommands({ name, address, mac, slowPeer }: Tap): string[] {
  return [
    `tuntap add ${name} mode tap vnet_hdr user ${sandboxUid}`,
    `link set ${name} addrgenmode none txqueuelen 16384${mac ? ` address ${mac}` : ""}`,
    `address add ${address} dev ${name}`,
    `link set ${name} up`,
    ...(slowPeer ? [`route add ${slowPeer} dev ${name} rto_min 2s`] : []),
  ];
}

function requireTunDevice(): void {
  try {
    accessSync(TUN_DEVICE, constants.R_OK | constants.W_OK);
  } catch (cause) {
    const remedy = `Run \`sudo modprobe tun && sudo chmod 666 ${TUN_DEVICE}\`, or give the container that device.`;
    throw new UnikilnError("missing_tool", `${TUN_DEVICE} cannot be opened. ${remedy}`, { cause });
  }
}

export class Namespace {
  readonly #holder: Child;

  private constructor(holder: Child) {
    this.#holder = holder;
  }

  /** One made `within` another can be joined to it by any user. */
  static async create(tap?: Tap, within?: Namespace): Promise<Namespace> {
    if (tap) requireTunDevice();
    const unshare = [
      requireTool("unshare"),
      "--net",
      ...(isRoot || within ? [] : ["--user", "--map-root-user"]),
    ];
    const batch = ["link set lo up", ...(tap ? tapCommands(tap) : [])].join("\n");
    const command = [...unshare, "/bin/sh", "-c", HOLDER, "sh", requireTool("ip"), batch];
    const holder = startChild(within?.enter(command) ?? command, { stdin: "pipe", env: {} });
    const errors = drain(holder.stderr);
    if (await firstOutput(holder, SETUP_TIMEOUT_MS)) return new Namespace(holder);
    const remedy = isRoot
      ? "In a container, add the capabilities SYS_ADMIN and NET_ADMIN."
      : userNamespaceRemedy();
    const cause = (await errors).trim();
    throw new UnikilnError("missing_tool", `A network namespace cannot be made (${cause}). ${remedy}`);
  }

  /** Of a process inside. */
  get pid(): number {
    return this.#holder.pid;
  }

  /** The command that runs `command` inside. */
  enter(command: Command): Command {
    const user = isRoot ? [] : ["--user", "--preserve-credentials"];
    return [requireTool("nsenter"), "--target", String(this.#holder.pid), "--net", ...user, "--", ...command];
  }

  async close(): Promise<void> {
    await this.#holder.kill();
  }
}

/** Throws `missing_tool`, with the remedy, unless this user can make a namespace with a tap. */
export async function checkNamespaces(): Promise<void> {
  await (await Namespace.create({ name: "tap0", address: "10.0.2.2/24" })).close();
}
