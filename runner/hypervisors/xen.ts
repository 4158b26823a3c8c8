/** What Xen's kinds of guest share. The runner is root in the control domain, and drives `xl`. */
import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import type { FileHandle } from "node:fs/promises";
import { join } from "node:path";
import { runChecked, runChild } from "../../host/child.ts";
import { deferCommand } from "../../host/cleanup.ts";
import { packageRoot } from "../../host/paths.ts";
import { descriptorPath, isRoot } from "../../host/sandbox.ts";
import { findTool, requireTool } from "../../host/tools.ts";
import { NETWORK } from "../machine.ts";
import { FD, type Hypervisor, type Launch, type Own, PLAIN_TARGETS } from "./hypervisor.ts";

/** Past the disks that an HVM guest also sees emulated, which cannot be read-only. linux-init looks for it. */
const ROOT_DEVICE = "xvdg";

// Arguments: the domain's name, a process in its namespace or nothing, then its settings. It starts paused, so that
// its interface is in that namespace, and its console open, before it runs. The console closes when the domain ends.
const START = `
set -e
name=$1 namespace=$2; shift 2
said=$(xl create -q -p /dev/null "name='$name'" "$@" 2>&1 ${FD.console}>&-) || { echo "$said"; exit 1; }
id=$(xl domid "$name")
if [ -n "$namespace" ]; then
  ip link set "vif$id.0" netns "$namespace"
  printf 'link set vif%s.0 addrgenmode none up\\nroute add ${NETWORK.guest} dev vif%s.0\\n' "$id" "$id" |
    nsenter --target "$namespace" --net ip -batch -
  xenstore-write "backend/vif/$id/0/hotplug-status" connected
fi
until terminal=$(xenstore-read "/local/domain/$id/console/tty" 2>/dev/null) && [ -n "$terminal" ]; do sleep 0.01; done
exec <"$terminal"
stty raw -echo
xl unpause "$id"
exec cat >&${FD.console} 2>/dev/null`;

function xl(): string {
  return findTool("xl") ?? "xl";
}

async function info(field: string): Promise<string> {
  return (await runChecked([xl(), "info", field])).trim();
}

/** The second word of its capabilities is CPUID's, whose top bit says that there is a hypervisor below. */
export async function isXenNested(): Promise<boolean> {
  return Number.parseInt((await info("hw_caps")).split(":")[1] ?? "0", 16) >= 2 ** 31;
}

async function lacks(): Promise<string | undefined> {
  if (!findTool("xl") || !existsSync("/dev/xen/privcmd"))
    return "Run it in Xen's control domain, with the package xen-utils.";
  if (!isRoot) return "xl needs root.";
  const { stdout } = await runChild([xl(), "info", "xen_caps"]);
  return stdout.includes("hvm-") ? undefined : "Xen has no hardware virtualisation here.";
}

/** The end of a disk's setting, for the file or for a read-only part of it. */
export async function attach(
  file: FileHandle,
  own: Own,
  part?: { offset: number; bytes: number },
): Promise<string> {
  const losetup = requireTool("losetup");
  const limits = part ? ["--read-only", `--offset=${part.offset}`, `--sizelimit=${part.bytes}`] : [];
  const command = [losetup, "--find", "--show", ...limits, descriptorPath(FD.console)];
  const device = (await runChecked(command, { extra: [file.fd] })).trim();
  own(deferCommand([losetup, "--detach", device]));
  return `access=${part ? "r" : "rw"},backendtype=phy,script=${join(packageRoot, "bin", "xen-block")},target=${device}`;
}

export type Settings = Record<string, string | number | string[]> & { disk?: string[] };

export function xen(
  type: "pvh" | "hvm",
  bootSettings: (launch: Launch, own: Own) => Promise<Settings>,
): Hypervisor {
  return {
    name: "xen",
    machine: type,
    bus: "xen",
    accelerator: "xen",
    terminal: "hvc0",
    hasBootLoader: type === "hvm",
    targets: PLAIN_TARGETS,
    lacks,
    version: () => info("xen_version"),
    async plan(launch, own) {
      const { machine, kernel, disk, module, namespace } = launch;
      const boot = await bootSettings(launch, own);
      const root = `vdev=${ROOT_DEVICE},${await attach(disk, own, machine.disk)}`;
      const settings = {
        type,
        memory: machine.memoryMib,
        vcpus: machine.cpus,
        on_reboot: "destroy",
        vif: machine.networked ? [`type=vif,mac=${NETWORK.mac},script=/bin/true`] : [],
        ...boot,
        disk: [...(boot.disk ?? []), root],
      };
      const name = `unikiln-${randomUUID()}`;
      own(deferCommand([xl(), "destroy", name]));
      const words = Object.entries(settings).map(([key, value]) => `${key}=${JSON.stringify(value)}`);
      return {
        command: ["/bin/sh", "-c", START, "sh", name, machine.networked ? `${namespace.pid}` : "", ...words],
        files: [kernel, disk, ...(module ? [module] : [])],
      };
    },
  };
}
