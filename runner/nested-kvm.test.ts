// Most test machines have no KVM. An emulated Linux guest does: it loads kvm-amd and runs this machine's QEMU.
// That shows that the command line and the kernel work under KVM, and says nothing about speed.
import { execFileSync } from "node:child_process";
import { existsSync, realpathSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { afterEach, expect, test, vi } from "vitest";
import { readModules } from "./baseline/modules.ts";
import { GuestConsole } from "./guest/console.ts";
import { Secrets } from "./guest/secrets.ts";
import { machineFor, withImage } from "./image.ts";
import { DEFAULT_HYPERVISOR, HYPERVISORS, runImage } from "./index.ts";
import { sharedParameters } from "./machine.ts";
import { TARGETS } from "./targets/index.ts";
import { folder, imageOf, program } from "./test/fixtures.ts";

const FIRMWARE = ["bios-microvm.bin", "pvh.bin", "kvmvapic.bin", "linuxboot_dma.bin"];

afterEach(() => vi.unstubAllEnvs());

function qemuFiles(qemu) {
  const libraries = execFileSync("ldd", [qemu], { encoding: "utf8" }).match(/\/\S+/g);
  const folders = execFileSync(qemu, ["-L", "help"], { encoding: "utf8" }).trim().split("\n");
  const firmware = folders.flatMap((place) => FIRMWARE.map((name) => join(place, name))).filter(existsSync);
  return [...new Set([qemu, ...libraries, ...firmware])].map((guest) => ({
    host: realpathSync(guest),
    guest,
  }));
}

function fileOf(bytes, guest) {
  const host = join(folder, guest.replaceAll("/", "_"));
  writeFileSync(host, bytes);
  return { host, guest };
}

/** An image that boots `path` on `target` with the runner's KVM command line. */
function nest(path, target) {
  return withImage(path, async (image) => {
    const [hypervisor, machine] = [HYPERVISORS[DEFAULT_HYPERVISOR], machineFor(image, "kvm", 128)];
    const boot = await TARGETS[target].boot({ hypervisor, machine, image, reportListeners: false });
    const parameters = [...sharedParameters(machine), ...boot.parameters];
    const command = hypervisor.command({ machine, parameters, hasModule: boot.module !== undefined });
    expect(command.join(" ")).toContain("-accel kvm -cpu host");

    const modules = await readModules(["kvm-amd"]);
    return imageOf({ path: program("nest") }, { args: ["/inner/kernel", "/inner/module", ...command] }, [
      ...qemuFiles(command[0]),
      ...modules.map(({ bytes }, index) => fileOf(bytes, `/modules/${index}.ko`)),
      { host: path, guest: "/inner/image" },
      { host: boot.kernel ?? path, guest: "/inner/kernel" },
      fileOf(boot.module ?? "", "/inner/module"),
    ]);
  });
}

test.each(["unikernel", "linux"])("hello runs on %s under KVM", { timeout: 300_000 }, async (target) => {
  vi.stubEnv("UNIKILN_ACCELERATOR", "tcg");
  const image = await nest(await imageOf({ catalog: "hello" }), target);
  const records = new PassThrough();
  const inner = new GuestConsole({}, new Secrets());
  const reading = inner.readRecords(records);
  const outer = await runImage({
    image,
    target: "linux",
    memoryMib: 1024,
    stdout: records,
    timeoutSeconds: 240,
  });
  records.end();
  await reading;

  expect(outer.status, outer.console).toBe(0);
  expect(inner.text()).toBe("Hello, world!\n");
  expect(inner).toMatchObject({ start: expect.anything(), ending: { exitCode: 0, signal: 0 } });
});
