/**
 * The baselines: Debian's kernel as a router, with nothing running but a shell that waits to load the next rules.
 * It has no connection tracking until it is sent what NAT needs, and the tools are this machine's.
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
import {
  IPTABLES_NAT,
  ipsetMembers,
  ipsetRule,
  iptablesRules,
  nftNat,
  nftRules,
  nftSet,
  type Point,
} from "./rulesets.ts";

interface Filter {
  modules: string[];
  tools: ("nft" | "ipset" | "iptables-legacy-restore")[];
  /** What each tool is given to read. */
  inputs(point: Point): string[];
  /** For NAT: further modules and plugins of iptables, and what the last tool reads. */
  nat: { modules: string[]; plugins: string[]; input: string };
}

const IPTABLES = ["iptable_filter", "xt_tcpudp"];
const XT_NAT = { modules: ["iptable_nat", "xt_MASQUERADE"], plugins: ["MASQUERADE"], input: IPTABLES_NAT };
const NFT_NAT = ["nft_chain_nat", "nft_masq"];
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
    nat: XT_NAT,
  },
  "linux-ipset": {
    modules: [...IPTABLES, "xt_set", "ip_set_bitmap_port", "ip_set_hash_ip"],
    tools: ["ipset", "iptables-legacy-restore"],
    inputs: (it) => [ipsetMembers(it), ipsetRule(it)],
    nat: XT_NAT,
  },
  "linux-nftables": {
    modules: ["nf_tables"],
    tools: ["nft"],
    inputs: (it) => [nftRules(it)],
    nat: { modules: NFT_NAT, plugins: [], input: nftNat({ withFlowtable: false }) },
  },
  "linux-nftables-sets": {
    modules: ["nf_tables"],
    tools: ["nft"],
    inputs: (it) => [nftSet(it)],
    nat: {
      modules: [...NFT_NAT, "nf_flow_table_inet", "nft_flow_offload"],
      plugins: [],
      input: nftNat({ withFlowtable: true }),
    },
  },
} satisfies Record<string, Filter>;
export type FilterName = keyof typeof FILTERS;

const CONTROL_PORT = 9;
const LOAD_TIMEOUT_MS = 180_000;
const pluginPath = (name: string): string => `/usr/lib/x86_64-linux-gnu/xtables/libxt_${name}.so`;
const PLUGINS = ["standard", "tcp", "set"].map(pluginPath);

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

/** What NAT needs is sent only when it is measured, so it adds nothing to the size of the baseline's image. */
async function natFiles({ nat }: Filter): Promise<Buffer> {
  const modules = await readModules(nat.modules);
  const plugins = nat.plugins.map(pluginPath).filter((path) => existsSync(path));
  return archiveOf(
    ["/nat"],
    [
      ...modules.map(({ name, bytes }, at): [string, Uint8Array] => [`/nat/${100 + at}-${name}.ko`, bytes]),
      ...(await Promise.all(
        plugins.map(async (path): Promise<[string, Uint8Array]> => [path, await readFile(path)]),
      )),
    ],
  );
}

/** Some of the modules are loaded already. If another fails to load, so do the rules. */
const LOAD_NAT =
  'cd /; cpio -i </files 2>/dev/null; for module in /nat/*; do insmod "$module" 2>/dev/null || :; done';

/** Replaces the guest's rules. */
async function loadRules(guest: Guest, name: FilterName, point: Point): Promise<void> {
  const filter: Filter = FILTERS[name];
  const isNat = point.kind === "nat";
  const [tools, inputs] = isNat
    ? [filter.tools.slice(-1), [filter.nat.input]]
    : [filter.tools, filter.inputs(point)];
  const steps = inputs.map(
    (input, at) => `cat >/input <<END\n${input}END\n${COMMANDS[tools[at] ?? "nft"]} /input`,
  );
  // The shell reads a socket a byte at a time, so the script goes to a file first. The files follow its end.
  const script = Buffer.from(`set -e\n${[...(isNat ? [LOAD_NAT] : []), ...steps].join("\n")}\necho loaded\n`);
  const sent = Buffer.concat([script, isNat ? await natFiles(filter) : Buffer.alloc(0)]);
  const split = `head -c ${script.length} /sent >/script; tail -c +${script.length + 1} /sent >/files`;
  const deadline = performance.now() + LOAD_TIMEOUT_MS;
  let answer = "The guest did not answer.";
  while (performance.now() < deadline) {
    guest.throwIfStopped();
    const socket = await guest.connect(CONTROL_PORT, 1000).catch(() => sleep(100, undefined));
    if (!socket) continue;
    socket.setTimeout(LOAD_TIMEOUT_MS, () => socket.destroy());
    socket.write(`echo; head -c ${sent.length} >/sent; ${split}; exec sh /script 2>&1\n`);
    await new Promise((resolve) => socket.once("readable", resolve).once("error", resolve));
    socket.write(sent);
    answer = await text(socket).catch(String);
    if (answer.endsWith("loaded\n")) return;
    break;
  }
  throw guestFailure(guest, "bad_response", `The rules could not be loaded. ${answer.trim().slice(0, 400)}`);
}
