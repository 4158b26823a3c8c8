// What the driver makes of a network device's features.

import { expect, test } from "vitest";
import { probeImage, startQemu } from "./qemu.ts";

const MTU = /^mtu (\d+)$/;
const LEGACY = "virtio-net-pci,disable-modern=on,romfile=";
const HEADER_BYTES = 10;

async function start(machine: string, device: string) {
  const network = ["-netdev", "user,id=net,restrict=on", "-device", `${device},netdev=net,id=nic`];
  return startQemu(await probeImage("mtu", true), ["-M", machine, "-cpu", "max", ...network]);
}

test.each([
  ["microvm", "virtio-net-device", 1500],
  ["microvm", "virtio-net-device,host_mtu=1400", 1400],
  ["q35", "virtio-net-pci,disable-legacy=on,romfile=,host_mtu=1300", 1300],
  ["q35", `${LEGACY},host_mtu=1460`, 1460],
])("on %s, %s has the MTU %i", async (machine, device, mtu) => {
  const [[, printed] = []] = await (await start(machine, device)).matches(MTU);
  expect(Number(printed)).toBe(mtu);
});

/** Prints whether the largest datagram that fits one frame comes back unchanged. */
const ECHO = `
const [sent, socket] = [require("crypto").randomBytes(9000 - 28), require("dgram").createSocket("udp4")];
socket.on("message", (reply) => (console.log(reply.equals(sent)), socket.close()));
socket.send(sent, 7, "10.0.2.15");`;

test.each(["virtio-net-pci,disable-legacy=on,romfile=", `${LEGACY},any_layout=off`])(
  "%s carries a jumbo frame each way",
  async (device) => {
    const args = [
      ["-M", "q35", "-cpu", "max", "-append", "ip=10.0.2.15::10.0.2.2:255.255.255.0"],
      ["-netdev", "tap,id=net,ifname=tap0,script=no,downscript=no"],
      ["-device", `${device},netdev=net,host_mtu=9000`],
    ].flat();
    const machine = await startQemu(await probeImage("mtu", true), args, {
      name: "tap0",
      address: "10.0.2.2/24",
    });
    await machine.matches(/^mtu 9000$/);
    await machine.runBeside(["ip", "link", "set", "tap0", "mtu", "9000"]);
    expect(await machine.runBeside([process.execPath, "-e", ECHO])).toBe("true\n");
  },
);

// QEMU takes either layout, so the test looks at the rings. The program starts only once DHCP has used both.
test.each([
  ["off", true],
  ["on", false],
])("with any_layout=%s, that a legacy header has its own descriptor is %s", async (anyLayout, isSeparate) => {
  const machine = await start("q35", `${LEGACY},any_layout=${anyLayout}`);
  await machine.matches(MTU);
  await machine.ask("stop");
  for (const queue of [0, 1]) {
    const place = { path: "/machine/peripheral/nic/virtio-backend", queue };
    const status = await machine.ask<Record<string, number>>("x-query-virtio-queue-status", place);
    // The next buffer to receive into, and the last frame that was sent.
    const index = Number(status["last-avail-idx"]) - queue;
    const { descs } = await machine.ask<{ descs: { len: number }[] }>("x-query-virtio-queue-element", {
      ...place,
      index,
    });
    const lengths = descs.map(({ len }) => len);
    expect(lengths.includes(HEADER_BYTES), `queue ${queue}: ${lengths}`).toBe(isSeparate);
  }
});
