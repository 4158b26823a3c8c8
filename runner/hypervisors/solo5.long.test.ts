// Static programs under Solo5's tender, on a nested KVM. The tender must be on the PATH.
import { basename, join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { runChecked } from "../../host/child.ts";
import { cliPath } from "../../host/paths.ts";
import { findTool } from "../../host/tools.ts";
import { folder, imageOf, program } from "../test/fixtures.ts";
import { runNested } from "../test/nested/machine.ts";

const TIMEOUT_MS = 900_000;
const named = async (...args) => basename(await imageOf(...args));

if (!findTool("solo5-hvt")) test("solo5-hvt", ({ skip }) => skip("needs solo5-hvt on the PATH"));

describe.each(findTool("solo5-hvt") ? ["solo5-hvt"] : [])("%s", () => {
  let results = {};

  beforeAll(async () => {
    const hello = await named({ catalog: "hello" });
    const timers = await imageOf({ path: program("timers") }, { network: false });
    await runChecked([cliPath, "export", timers, "--format=solo5", "-o", join(folder, "timers.hvt")]);
    const settings = { suite: "boot", hypervisor: "solo5-hvt", targets: ["unikernel"], pairs: 6 };
    const cases = {
      offer: { action: "offer" },
      hello: { action: "run", image: hello },
      micro: { action: "run", image: await named({ catalog: "micro" }, { network: false }) },
      timers: { action: "run", image: basename(timers), env: { GREETING: "from the manifest" } },
      alone: { action: "tender", image: "timers.hvt", parameters: ["env.GREETING=hello"] },
      bench: { action: "bench", image: hello, settings },
      linux: { action: "run", image: hello, target: "linux" },
      server: { action: "run", image: await named({ catalog: "go-http" }) },
    };
    for (const it of Object.values(cases)) it.hypervisor = "solo5-hvt";
    results = await runNested("kvm", folder, cases, TIMEOUT_MS);
  }, TIMEOUT_MS + 300_000);

  const WOKEN = "slept\nan alarm ended a loop\na thread ran beside a loop\n";

  test("is offered", () => expect(results.offer).toContain("solo5-hvt"));

  test("programs end well", () => {
    expect(results.hello).toEqual({ status: 0, console: "Hello, world!\n", reports: [] });
    expect(results.micro).toMatchObject({
      status: 0,
      console: expect.stringMatching(/^metric first_write /m),
    });
  });

  test("timers work without interrupts, and the program gets its variables, the date and its status out", () => {
    expect(results.timers).toMatchObject({
      status: 7,
      console: expect.stringContaining(`[secret]\n${WOKEN}`),
    });
    expect(
      Math.abs(Number(/^time (\d+)$/m.exec(results.timers.console)?.[1]) - Date.now() / 1000),
    ).toBeLessThan(900);
  });

  test("an exported file boots under the tender alone, which exits with the program's status", () => {
    expect(results.alone).toMatchObject({ exitCode: 7, stdout: expect.stringContaining(`hello\n${WOKEN}`) });
  });

  test("its boot is measured", () => {
    expect(results.bench.environment).toMatchObject({
      hypervisor: "solo5-hvt",
      nested: true,
      versions: { "solo5-hvt": expect.stringMatching(/^\d/) },
    });
    expect(results.bench.metrics[0].samples.unikernel).toHaveLength(6);
  });

  test("Linux and a server are refused, with the reason", () => {
    expect(results.linux.error).toMatch(/cannot boot the linux target on solo5-hvt, only unikernel/);
    expect(results.server.error).toMatch(/Solo5 runs only a static program.*needs the network kernel/);
  });
});
