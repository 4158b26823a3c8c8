// An image under QEMU alone, with none of the runner's devices or parameters.

import { expect, test } from "vitest";
import { runChild } from "../../../host/child.ts";
import { Namespace } from "../../../host/namespace.ts";
import { imageOf } from "../compile.ts";
import { program } from "./serving.ts";

const FIXED = ["-append", "ip=10.0.2.77::10.0.2.2:255.255.255.0"];

test.each([
  ["microvm", "10.0.2.15", []],
  ["microvm", "10.0.2.77", FIXED],
  ["q35", "10.0.2.15", []],
  ["q35", "10.0.2.77", FIXED],
])("%s prints on the serial port, and is at %s", async (machine, address, parameters) => {
  const image = await imageOf(await program("addresses"));
  const namespace = await Namespace.create();
  try {
    const device = machine === "q35" ? "virtio-net-pci" : "virtio-net-device";
    const command = [
      ["qemu-system-x86_64", "-machine", machine, "-kernel", image, ...parameters],
      ["-display", "none", "-serial", "stdio", "-no-reboot"],
      ["-netdev", "user,id=net,restrict=on", "-device", `${device},netdev=net`],
    ].flat();
    const { stdout, exitCode } = await runChild(namespace.enter(command), { timeoutMs: 90_000 });
    // The kernel may first remark on the CPU.
    expect(stdout.replace(/^unikiln: The CPU .*\n/, "")).toBe(
      `${address} has an answer\nfec0::5054:ff:fe12:3456 has an answer\n`,
    );
    expect(exitCode).toBe(0);
  } finally {
    await namespace.close();
  }
});
