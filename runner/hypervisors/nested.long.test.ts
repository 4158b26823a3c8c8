// Real programs on each hypervisor, through the runner's own drivers. Firecracker is tried where it is on the PATH.
import { basename } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { findTool } from "../../host/tools.ts";
import { folder, imageOf, program } from "../test/fixtures.ts";
import { runNested } from "../test/nested/machine.ts";

const TIMEOUT_MS = 3_000_000;
const named = async (...args) => basename(await imageOf(...args));

describe.each([
  ["kvm", ["qemu-kvm", "qemu-q35", ...(findTool("firecracker") ? ["firecracker"] : [])]],
  ["xen", ["xen-pvh", "xen-hvm"]],
])("under %s", (kind, hypervisors) => {
  let results = {};

  beforeAll(async () => {
    const [hello, micro, stream] = await Promise.all(
      ["hello", "micro", "stream"].map((catalog) => named({ catalog })),
    );
    const server = await named({ catalog: "go-http" }, { cpus: 2 });
    const stopping = await named({ path: program("stopping") });
    const cases = { offer: { action: "offer" } };
    for (const hypervisor of hypervisors) {
      const each = {
        hello: { action: "run", image: hello },
        linux: { action: "run", image: hello, target: "linux" },
        micro: { action: "run", image: micro },
        stream: { action: "run", image: stream },
        serve: { action: "serve", image: server },
        date: {
          action: kind === "xen" ? "shutDown" : "start",
          image: stopping,
          env: { GREETING: "from the module" },
        },
      };
      for (const [name, it] of Object.entries(each)) cases[`${hypervisor} ${name}`] = { ...it, hypervisor };
    }
    const settings = {
      suite: "boot",
      hypervisor: hypervisors[0],
      targets: ["unikernel"],
      pairs: 6,
      path: "/",
    };
    cases.bench = { action: "bench", image: hello, settings };
    if (kind === "xen") cases.left = { action: "domains" };
    if (hypervisors.includes("firecracker")) cases.button = { action: "ctrlAltDel", image: stopping };
    results = await runNested(kind, folder, cases, TIMEOUT_MS);
  }, TIMEOUT_MS + 300_000);

  describe.each(hypervisors)("%s", (hypervisor) => {
    const result = (name) => results[`${hypervisor} ${name}`];

    test("is offered", () => expect(results.offer).toContain(hypervisor));

    test.each(["hello", "linux"])("%s ends well", (name) => {
      expect(result(name)).toMatchObject({ status: 0, console: expect.stringContaining("Hello, world!\n") });
    });

    test.each([
      ["micro", /getpid/],
      ["stream", /triad/i],
    ])("%s completes", (name, output) => {
      expect(result(name)).toMatchObject({ status: 0, console: expect.stringMatching(output) });
    });

    test("go-http answers on two vCPUs", () => {
      expect(result("serve")).toMatchObject({
        body: expect.stringContaining("Hello, world!"),
        load: expect.stringMatching(/ [1-9]\d+ requests in /),
      });
      expect(result("serve").load).not.toMatch(/Socket errors|Non-2xx/);
    });

    test("the program gets its address, its variables and the date", () => {
      const { console: text, nowSeconds } = result("date");
      expect(text).toContain("[secret] at 10.0.2.15\n");
      expect(Math.abs(Number(/^time (\d+)$/m.exec(text)?.[1]) - nowSeconds)).toBeLessThan(600);
    });

    test.runIf(kind === "xen")("`xl shutdown` sends SIGTERM", () => {
      expect(result("date")).toMatchObject({ exitCode: 7, console: expect.stringContaining("signal 15\n") });
    });
  });

  test("figures are marked as nested", () => {
    expect(results.bench).toMatchObject({
      environment: { accelerator: kind, nested: true },
      warnings: expect.arrayContaining([expect.stringContaining("never ranked")]),
    });
  });

  test.runIf(hypervisors.includes("firecracker"))("Firecracker's Ctrl-Alt-Delete sends SIGTERM", () => {
    expect(results.button).toMatchObject({ exitCode: 0, output: expect.stringContaining("signal 15\n") });
  });

  test.runIf(kind === "xen")("no domain or loop device is left", () => {
    expect(results.left).toMatch(/^Name .*\nDomain-0 .*\n$/);
  });
});
