// QEMU's vmxnet3 on taps, so that the host's Linux checks every checksum and splits every segment.

import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { type Command, drain, runChecked, runChild, startChild } from "../../../host/child.ts";
import { Namespace } from "../../../host/namespace.ts";
import { addFarTap, configure } from "../../../runner/firewall/ends.ts";
import { FAR_NETWORK, NETWORK } from "../../../runner/machine.ts";
import { imageOf } from "../compile.ts";
import { routerImage } from "../firewall/routers.ts";
import { LINK_LOCAL, program } from "./serving.ts";

const IP = `ip=${NETWORK.guest}::${NETWORK.host}:255.255.255.0`;

async function onVmxnet3(
  image: string,
  networks: { tap: string; mac: string }[],
  work: (namespace: Namespace) => Promise<void>,
): Promise<void> {
  const namespace = await Namespace.create({ name: NETWORK.tap, address: `${NETWORK.host}/24` });
  if (networks.length > 1) await addFarTap(namespace);
  const devices = networks.flatMap(({ tap, mac }) => [
    ...["-netdev", `tap,id=${tap},ifname=${tap},script=no,downscript=no,vnet_hdr=on`],
    ...["-device", `vmxnet3,netdev=${tap},mac=${mac},romfile=`],
  ]);
  const machine = [
    "-machine",
    "q35",
    "-cpu",
    "max",
    "-m",
    "128",
    "-nodefaults",
    "-display",
    "none",
    "-no-reboot",
  ];
  const command = [
    "qemu-system-x86_64",
    ...machine,
    "-serial",
    "stdio",
    "-kernel",
    image,
    "-append",
    IP,
    ...devices,
  ];
  const qemu = startChild(namespace.enter(command), { timeoutMs: 110_000 });
  const output = Promise.all([drain(qemu.stdout), drain(qemu.stderr)]);
  try {
    await work(namespace);
  } catch (cause) {
    await qemu.kill();
    throw new Error(`The guest said: ${await output}`, { cause });
  } finally {
    await qemu.kill();
    await namespace.close();
  }
}

async function succeeds(command: Command): Promise<void> {
  for (let tries = 0; (await runChild(command, { timeoutMs: 20_000 })).exitCode !== 0; tries++) {
    expect(tries).toBeLessThan(15);
    await sleep(1000);
  }
}

function counter(listing: string, direction: "rx" | "tx", name: "bytes" | "packets"): number {
  return JSON.parse(listing)[0].stats64[direction][name];
}

test("a program serves both families, and the device splits its segments", async () => {
  const client = await program("client");
  await onVmxnet3(await imageOf(await program("server")), [NETWORK], async (namespace) => {
    await configure(namespace, [`address add fe80::2/64 dev ${NETWORK.tap} nodad`]);
    for (const address of [NETWORK.guest, LINK_LOCAL]) {
      await succeeds(namespace.enter([client, address, "p", "1", "1"]));
      await runChecked(namespace.enter([client, address, "b", "4", "2"]));
    }
    await runChecked(namespace.enter([client, NETWORK.guest, "p", "200", "4"]));
    const listing = await runChecked(namespace.enter(["ip", "-j", "-s", "link", "show", NETWORK.tap]));
    expect(counter(listing, "rx", "bytes") / counter(listing, "rx", "packets")).toBeGreaterThan(1514);
  });
});

test("a router masquerades a stream between two of them", async () => {
  const rules = "table ip n { chain c { type nat hook postrouting priority 100; masquerade; }; }";
  await onVmxnet3(await routerImage(rules), [NETWORK, FAR_NETWORK], async (near) => {
    const far = await Namespace.create(undefined, near);
    const { tap, host } = FAR_NETWORK;
    const server = startChild(far.enter(["iperf3", "--server"]), { stdout: "ignore", stderr: "ignore" });
    try {
      // QEMU must have opened the tap before that moves.
      await configure(near, [`link set ${tap} up`, `route add default via ${NETWORK.guest}`]);
      await succeeds(near.enter(["sh", "-c", `ip link show ${tap} | grep -q LOWER_UP`]));
      await configure(near, [`link set ${tap} netns ${far.pid}`]);
      await configure(far, [`address add ${host}/24 dev ${tap}`, `link set ${tap} up`]);
      const iperf = ["iperf3", "--client", host, "--connect-timeout=1000", "--bytes", "8M"];
      await succeeds(near.enter(iperf));
      await runChecked(near.enter([...iperf, "--reverse"]));
    } finally {
      await server.kill();
      await far.close();
    }
  });
});
