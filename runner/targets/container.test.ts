import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { cgroupParents } from "../../host/cgroup.ts";
import { compileC, imageOf } from "../../kernel/test/compile.ts";
import { withGuest } from "../index.ts";

test("a container has Docker's filter and a guest's memory, and a native program has neither", async ({
  skip,
}) => {
  skip(cgroupParents().length === 0, "needs a cgroup");
  vi.stubEnv("UNIKILN_HOST_TARGETS", "1");
  const program = await compileC("container", [join(import.meta.dirname, "container.c")], "musl");
  const groups = (): string[] => cgroupParents().flatMap((it) => readdirSync(it));
  const run = async (target: "native" | "container", mib: number): Promise<string> =>
    withGuest(
      { image: await imageOf(program, { settings: { args: [`${mib}`] } }), target, memoryMib: 32 },
      async (guest) => {
        await guest.ended(60);
        return guest.console.text();
      },
    );
  const before = groups();
  const filtered = "unshare:1 get_mempolicy:1 clone3:38 clone:1 personality:1 own_personality:0 getpid:0 ";
  expect(await run("container", 8)).toContain(`${filtered}fits`);
  expect(await run("container", 64)).toSatisfy((it: string) => it.includes(filtered) && !it.includes("fits"));
  expect(await run("native", 64)).toMatch(/unshare:0 .* clone:22 personality:0 .*fits/);
  expect(groups()).toEqual(before);
});
