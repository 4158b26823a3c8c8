/**
 * The baselines: Debian's kernel as a router, with nothing running but a shell that waits to load the next rules.
 * It has no connection tracking, and the tools are this machine's.
 */
import { existsSync } from "node:fs";
import { readFile, stat } from "node:fs/promises";
import { basename, dirname } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { UnikilnError } from "../../core/errors.ts";
import { runChecked } from "../../host/child.ts";
import { requireTool } from "../../host/tools.ts";
import { archiveOf } from "../baseline/initramfs.ts";
import { readModules } from "../baseline/modules.ts";
import { guestFailure } from "../guest/failures.ts";
import type { Guest } from "../guest/guest.ts";
import { FAR_NETWORK, NETWORK } from "../machine.ts";
import { baselineFile, linux, linuxParameters } from "../targets/linux.ts";
import type { Target } from "../targets/target.ts";
import { SEEN_FROM_OUTSIDE, virtualMachine } from "../targets/virtual-machine.ts";
import { ipsetMembers, ipsetRule, iptablesRules, nftRules, nftSet, type Point } from "./rulesets.ts";

interface Filter {
  modules: string[];
  tools: ("nft" | "ipset" | "iptables-legacy-restore")[];
  /** What each tool is given to read. */
  inputs(point: Point): string[];
}

const IPTABLES = ["iptable_filter", "xt_tcpudp"];
const COMMANDS = {
  nft: "nft -f",
  ipset: "ipset restore <",
  "iptables-legacy-restore": "iptables-legacy-restore <",
};

export const FILTERS = {
  "linux-iptables": {
    modules: IPTABLES,
    tools: ["iptables-legacy-restore"],
    inputs: (it) => [iptablesRules(it)],
  },
  "linux-ipset": {
    modules: [...IPTABLES, "xt_set", "ip_set_bitmap_port", "ip_set_hash_ip"],
    tools: ["ipset", "iptables-legacy-restore"],
    inputs: (it) => [ipsetMembers(it), ipsetRule(it)],
  },
  "linux-nftables": {
    modules: ["nf_tables"],
    tools: ["nft"],
    inputs: (it) => [nftRules(it)],
  },
  "linux-nftables-sets": {
    modules: ["nf_tables"],
    tools: ["nft"],
    inputs: (it) => [nftSet(it)],
  },
} satisfies Record<string, Filter>;
export type FilterName = keyof typeof FILTERS;

const CONTROL_PORT = 9;
const LOAD_TIMEOUT_MS = 180_000;
const PLUGINS = ["standard", "tcp", "set"].map(
  (name) => `/usr/lib/x86_64-linux-gnu/xtables/libxt_${name}.so`,
);

const INIT = `#!/bin/busybox sh
set -e
/bin/busybox --install -s /bin
export PATH=/tools:/bin
mkdir -p /proc /sys /run
mount -t proc proc /proc
mount -t sysfs sysfs /sys
for module in /modules/*; do insmod "$module"; done
echo 1 >/proc/sys/net/ipv6/conf/all/disable_ipv6
echo 1 >/proc/sys/net/ipv4/ip_forward
for device in /sys/class/net/eth*; do
  address=${FAR_NETWORK.guest}
  if [ "$(cat "$device/address")" = ${NETWORK.mac} ]; then address=${NETWORK.guest}; fi
  ip address add $address/${NETWORK.prefixBits} dev "\${device##*/}"
  ip link set "\${device##*/}" up
done
while :; do nc -l -p ${CONTROL_PORT} -e /bin/sh || :; done
`;

async function toolFiles(names: Parameters<typeof requireTool>[0][]): Promise<[string, Uint8Array][]> {
  const programs = names.map((name) => requireTool(name));
  const plugins = PLUGINS.filter((path) => existsSync(path));
  // A static busybox has no libraries to list.
  const listings = await Promise.all(
    [...programs, ...plugins].map((it) => runChecked(["ldd", it]).catch(() => "")),
  );
  const libraries = new Set([...plugins, ...(listings.join("").match(/\/\S+(?= \(0x)/g) ?? [])]);
  const places = [
    ...programs.map((path) => [
      basename(path) === "busybox" ? "/bin/busybox" : `/tools/${basename(path)}`,
      path,
    ]),
    ...[...libraries].map((path) => [path, path]),
  ];
  return Promise.all(places.map(async ([guest = "", host = ""]) => [guest, await readFile(host)]));
}

const archives = new Map<string, Promise<Buffer>>();

async function makeArchive({ modules, tools }: Filter, bus: string): Promise<Buffer> {
  const loaded = await readModules([`virtio_${bus}`, "virtio_net", ...modules]);
  const files: [string, Uint8Array][] = [
    ["/init", Buffer.from(INIT)],
    ...(await toolFiles(["busybox", ...tools])),
    ...loaded.map(({ name, bytes }, at): [string, Uint8Array] => [`/modules/${100 + at}-${name}.ko`, bytes]),
  ];
  const parents = (path: string): string[] => (path === "/" ? [] : [...parents(dirname(path)), path]);
  return archiveOf([...new Set(files.flatMap(([path]) => parents(dirname(path))))], files);
}

export function linuxRouter(name: FilterName): Target {
  const archive = (bus: string): Promise<Buffer> => {
    const made = archives.get(name + bus) ?? makeArchive(FILTERS[name], bus);
    archives.set(name + bus, made);
    return made;
  };
  return {
    ...virtualMachine,
    offers: [...SEEN_FROM_OUTSIDE, "routing"],
    loadRules: (guest, point) => loadRules(guest, name, point),
    async boot({ hypervisor, machine }) {
      if (!machine.routed) {
        throw new UnikilnError("invalid_config", `${name} is a router. It serves only the firewall suite.`);
      }
      const parameters = linuxParameters(hypervisor);
      return { kernel: baselineFile("vmlinux"), module: await archive(hypervisor.bus), parameters };
    },
    leastMemoryMib: () => 160,
    sizeBytes: async ({ hypervisor }) =>
      (await stat(baselineFile("vmlinux"))).size + (await archive(hypervisor.bus)).length,
    versions: linux.versions,
  };
}

/** Replaces the guest's rules. */
async function loadRules(guest: Guest, name: FilterName, point: Point): Promise<void> {
  const { tools, inputs }: Filter = FILTERS[name];
  const steps = inputs(point).map(
    (input, at) => `cat >/input <<END\n${input}END\n${COMMANDS[tools[at] ?? "nft"]} /input`,
  );
  // The shell reads a socket a byte at a time, so the script goes to a file first.
  const script = Buffer.from(`set -e\n${steps.join("\n")}\necho loaded\n`);
  const deadline = performance.now() + LOAD_TIMEOUT_MS;
  let answer = "The guest did not answer.";
  while (performance.now() < deadline) {
    guest.throwIfStopped();
    const socket = await guest.connect(CONTROL_PORT, 1000).catch(() => sleep(100, undefined));
    if (!socket) continue;
    socket.setTimeout(LOAD_TIMEOUT_MS, () => socket.destroy());
    socket.write(`echo; head -c ${script.length} >/script; exec sh /script 2>&1\n`);
    await new Promise((resolve) => socket.once("readable", resolve).once("error", resolve));
    socket.write(script);
    answer = await text(socket).catch(String);
    if (answer.endsWith("loaded\n")) return;
    break;
  }
  throw guestFailure(guest, "bad_response", `The rules could not be loaded. ${answer.trim().slice(0, 400)}`);
}
