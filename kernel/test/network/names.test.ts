// A guest's host name and resolver are what a container's would be.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { type Child, runChild, startChild } from "../../../host/child.ts";
import { Namespace } from "../../../host/namespace.ts";
import { packageRoot } from "../../../host/paths.ts";
import { requireTool } from "../../../host/tools.ts";
import { NETWORK } from "../../../runner/machine.ts";
import { compileC, imageOf, newPath } from "../compile.ts";
import { run, TARGETS } from "../run.ts";

const SOURCE = join(packageRoot, "runner/test/names.c");
const HOSTNAME_FILE = "/etc/hostname: unikiln\n";
const QEMU = ["qemu-system-x86_64", "-M", "microvm", "-cpu", "max", "-display", "none", "-serial", "stdio"];
const programs = { musl: "", glibc: "" };

beforeAll(async () => {
  programs.musl = await compileC("names", [SOURCE], "musl");
  programs.glibc = await compileC("names", [SOURCE], "glibc-dynamic");
});
afterEach(() => vi.unstubAllEnvs());

function fileOf(text: string): string {
  const path = newPath("file");
  writeFileSync(path, text);
  return path;
}

test.each([
  ["unikernel", "glibc"],
  ["unikernel", "musl"],
  ["linux", "glibc"],
  ["container", "musl"],
] as const)("on %s with %s, a user finds the guest's own name and a companion's", async (target, libc) => {
  vi.stubEnv("UNIKILN_HOST_TARGETS", "1");
  const image = await imageOf(programs[libc], { settings: { args: ["redis"], user: "1000" } });
  expect((await run({ image, target, companions: { redis: {} } })).stdout).toBe(
    `unikiln is 10.0.2.15, its own\nredis is 10.0.2.2, another's\n${HOSTNAME_FILE}/etc/resolv.conf: nameserver 10.0.2.3\n`,
  );
});

describe.each(TARGETS)("on %s", (target) => {
  test("a user's own files win", async () => {
    const files = [
      { host: fileOf("192.0.2.1 unikiln\n"), guest: "/etc/hosts" },
      { host: fileOf("nameserver 192.0.2.53\n"), guest: "/etc/resolv.conf" },
    ];
    expect((await run({ image: await imageOf(programs.musl, { files }), target })).stdout).toBe(
      `unikiln is 192.0.2.1, another's\n${HOSTNAME_FILE}/etc/resolv.conf: nameserver 192.0.2.53\n`,
    );
  });
});

test.each([
  ["ip=off", "127.0.1.1", []],
  ["ip=dhcp", "10.9.0.15", ["10.9.0.53"]],
  ["ip=10.9.0.7::10.9.0.2:255.255.255.0", "10.9.0.7", []],
  ["ip=10.9.0.7::10.9.0.2:255.255.255.0::::10.9.0.8:10.9.0.9", "10.9.0.7", ["10.9.0.8", "10.9.0.9"]],
])(
  "under QEMU alone with %s, the guest is %s and its name servers are %j",
  async (setting, address, servers) => {
    const namespace = await Namespace.create();
    onTestFinished(() => namespace.close());
    const network = [
      "-netdev",
      "user,id=net,net=10.9.0.0/24,dns=10.9.0.53",
      "-device",
      "virtio-net-device,netdev=net",
    ];
    const command = [...QEMU, ...network, "-kernel", await imageOf(programs.musl), "-append", setting];
    const { stdout } = await runChild(namespace.enter(command), { timeoutMs: 90_000 });
    const resolver = servers.map((server) => `/etc/resolv.conf: nameserver ${server}\n`).join("");
    expect(stdout).toBe(`unikiln is ${address}, its own\n${HOSTNAME_FILE}${resolver}`);
  },
);

test("a late lease and a changed one reach both files, which keep what the program added", async () => {
  const { tap, mac, host, prefixBits } = NETWORK;
  const namespace = await Namespace.create({ name: tap, address: `${host}/${prefixBits}` });
  onTestFinished(() => namespace.close());
  const start = (command: string[]): Child => {
    const child = startChild(namespace.enter(command), { timeoutMs: 150_000 });
    onTestFinished(async () => void (await child.kill()));
    return child;
  };
  const qemu = start([
    ...[...QEMU, "-kernel", await imageOf(programs.glibc, { settings: { args: ["watch"] } })],
    ...["-netdev", `tap,id=net,ifname=${tap},script=no,downscript=no`],
    ...["-device", `virtio-net-device,netdev=net,mac=${mac}`],
  ]);
  let output = "";
  qemu.stdout.on("data", (chunk) => {
    output += chunk;
  });
  const expectState = (address: string, servers: string[]): Promise<void> => {
    const resolver = [...servers.map((server) => `nameserver ${server}`), "options ndots:2"];
    const names = `unikiln is ${address}, its own\nadded is 192.0.2.7, another's\n`;
    const state = `${names}${resolver.map((line) => `/etc/resolv.conf: ${line}\n`).join("")}\n`;
    return expect.poll(() => output, { timeout: 60_000 }).toContain(state);
  };
  await expectState("127.0.1.1", []);

  // The guest renews its lease every 3 s.
  const optionsOf = (servers: string[]): string => `option:dns-server,${servers}\noption:T1,3\n`;
  const [lease, options] = [fileOf(`${mac},10.0.2.100\n`), fileOf(optionsOf(["10.0.2.53", "10.0.2.54"]))];
  const dnsmasq = start([
    ...[requireTool("dnsmasq"), "--no-daemon", "--conf-file=/dev/null", "--port=0", "--leasefile-ro"],
    ...["--dhcp-authoritative", "--dhcp-range=10.0.2.0,static"],
    ...[`--dhcp-hostsfile=${lease}`, `--dhcp-optsfile=${options}`],
  ]);
  await expectState("10.0.2.100", ["10.0.2.53", "10.0.2.54"]);

  writeFileSync(lease, `${mac},10.0.2.9\n`);
  writeFileSync(options, optionsOf(["10.0.2.5"]));
  dnsmasq.process.kill("SIGHUP");
  await expectState("10.0.2.9", ["10.0.2.5"]);
});
