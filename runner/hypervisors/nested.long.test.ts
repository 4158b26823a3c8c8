// Real programs on each hypervisor, through the runner's own drivers. Firecracker is tried where it is on the PATH.
import { basename } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { findTool } from "../../host/tools.ts";
import { folder, imageOf, program } from "../test/fixtures.ts";
import { runNested } from "../test/nested/machine.ts";
import { createVolume } from "../volumes/manage.ts";

const TIMEOUT_MS = 3_000_000;
const named = async (...args) => basename(await imageOf(...args));

if (!findTool("firecracker")) test("firecracker", ({ skip }) => skip("needs firecracker on the PATH"));

describe.each([
  { hypervisor: "qemu-kvm", kind: "kvm", isMeasured: true },
  { hypervisor: "qemu-q35", kind: "kvm" },
  ...(findTool("firecracker") ? [{ hypervisor: "firecracker", kind: "kvm" }] : []),
  { hypervisor: "xen-pvh", kind: "xen", isMeasured: true },
  { hypervisor: "xen-hvm", kind: "xen" },
])("$hypervisor", ({ hypervisor, kind, isMeasured }) => {
  const [isXen, isFirecracker] = [kind === "xen", hypervisor === "firecracker"];
  const isQemu = hypervisor.startsWith("qemu");
  let results = {};

  beforeAll(async () => {
    const [hello, stopping] = [await named({ catalog: "hello" }), await named({ path: program("stopping") })];
    const server = await named({ catalog: "go-http" }, { cpus: 2 });
    const probe = (what, cpus) =>
      named({ path: program("../../kernel/test/machine/probe") }, { args: [what], cpus });
    const settings = { suite: "boot", hypervisor, targets: ["unikernel"], pairs: 6, path: "/" };
    const notes = await named({ path: program("notes") }, { args: ["/data/notes.txt"], volumeSupport: true });
    await createVolume(`${folder}/empty.ext4`, 8);
    const cases = {
      offer: { action: "offer" },
      linux: { action: "run", image: hello, target: "linux" },
      hello: { action: "run", image: hello },
      micro: { action: "run", image: await named({ catalog: "micro" }) },
      stream: { action: "run", image: await named({ catalog: "stream" }) },
      volume: { action: "keep", image: notes, volume: "empty.ext4" },
      vectors: { action: "run", image: await probe("vectors", 2) },
      clock: { action: "moveClock", image: await probe("time", 2) },
      serve: { action: "serve", image: server },
      ...(isQemu && { serveLinux: { action: "serve", image: server, target: "linux" } }),
      greet: { action: isXen ? "shutDown" : "start", image: stopping, env: { GREETING: "from the module" } },
      ...(isMeasured && { bench: { action: "bench", image: hello, settings } }),
      ...(isFirecracker && { button: { action: "ctrlAltDel", image: stopping } }),
      ...(isFirecracker && { pci: { action: "serveOverPci", image: server } }),
      ...(isXen && { left: { action: "domains" } }),
    };
    for (const it of Object.values(cases)) it.hypervisor = hypervisor;
    results = await runNested(kind, folder, cases, TIMEOUT_MS);
  }, TIMEOUT_MS + 300_000);

  test("is offered", () => expect(results.offer).toContain(hypervisor));

  test.each([
    ["hello", /^Hello, world!$/m],
    ["linux", /^Hello, world!$/m],
    ["micro", /^metric first_write /m],
    ["stream", /^metric triad /m],
    ["vectors", /, changes 0$/m],
  ])("%s ends well", (name, output) => {
    expect(results[name]).toMatchObject({ status: 0, console: expect.stringMatching(output) });
  });

  test("a volume keeps what was written, and is left clean", () => {
    expect(results.volume).toMatchObject({
      status: 0,
      console: expect.stringContaining("by 0\n"),
      state: "clean\n",
    });
  });

  test("go-http answers on two vCPUs", () => {
    expect(results.serve).toMatchObject({
      body: "Hello, world!\n",
      load: expect.stringMatching(/ [1-9]\d* requests in /),
    });
    expect(results.serve.load).not.toMatch(/Socket errors|Non-2xx/);
  });

  if (isQemu)
    test("both targets' frames go through vhost-net", () => {
      for (const served of [results.serve, results.serveLinux]) {
        expect(served).toMatchObject({ body: "Hello, world!\n" });
        expect(served.vhostWakings).toBeGreaterThan(10);
      }
    });

  test("the program gets its address, its variables and the date", () => {
    const { console: text, nowSeconds } = results.greet;
    expect(text).toContain("[secret] at 10.0.2.15\n");
    expect(Math.abs(Number(/^time (\d+)$/m.exec(text)?.[1]) - nowSeconds)).toBeLessThan(600);
  });

  test("the wall clock follows the host's", () => {
    // An emulated host takes seconds to pass a line on. A clock that did not follow would be out by an hour.
    expect(results.clock).toEqual(Array(3).fill(expect.toSatisfy((lead) => Math.abs(lead) < 60)));
  });

  if (isFirecracker) test("the network works over PCI", () => expect(results.pci).toContain("Hello, world!"));

  if (isMeasured)
    test("figures are marked as nested", () => {
      expect(results.bench).toMatchObject({
        environment: { accelerator: kind, nested: true },
        warnings: expect.arrayContaining([expect.stringContaining("never ranked")]),
      });
    });

  if (isFirecracker)
    test("Ctrl-Alt-Delete sends SIGTERM", () => {
      expect(results.button).toMatchObject({ exitCode: 0, output: expect.stringContaining("signal 15\n") });
    });

  if (isXen)
    test("`xl shutdown` sends SIGTERM, and no domain or loop device is left", () => {
      expect(results.greet).toMatchObject({ exitCode: 7, console: expect.stringContaining("signal 15\n") });
      expect(results.left).toMatch(/^Name .*\nDomain-0 .*\n$/);
    });
});
