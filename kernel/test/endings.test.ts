// How a program ends, and what the unikernel reports about it.

import { constants } from "node:os";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { compileC, imageOf, sourceDir } from "./compile.ts";
import { run, TARGETS } from "./run.ts";

const { SIGALRM, SIGKILL, SIGPIPE, SIGSEGV } = constants.signals;
let program = "";

beforeAll(async () => {
  program = await compileC("ending", [join(sourceDir, "programs", "ending.c")], "glibc-pie");
});

async function end(way, options = {}) {
  return run({ image: await imageOf(program, { settings: { args: [way] } }), ...options });
}

describe.each(TARGETS)("on %s", (target) => {
  test.each([
    ["outlived-main-thread", 7],
    ["exit-beside-busy-thread", 7],
    ["last-thread-exits", 200],
    ["unhandled-signal", 128 + SIGALRM],
    ["broken-pipe", 128 + SIGPIPE],
    ["blocked-fault", 128 + SIGSEGV],
    ["no-stack-for-handler", 128 + SIGSEGV],
  ])("%s ends with status %i", async (way, status) => {
    expect(await end(way, { target })).toMatchObject({ status });
  });
});

describe("on unikernel alone", () => {
  test("a fault is reported with its address and instruction", async () => {
    const { status, reports, stdout } = await end("fault");
    expect(status).toBe(128 + SIGSEGV);
    expect(reports).toEqual([{ event: "fault", signal: SIGSEGV, address: "0x1234", ip: stdout }]);
  });

  test("a missing call is reported once, by name", async () => {
    const { status, reports } = await end("unimplemented");
    expect({ status, reports }).toEqual({
      status: 0,
      reports: [{ event: "unimplemented", call: "kexec_load" }],
    });
  });

  test("touching more memory than there is kills the program, and says why", async () => {
    const { status, reports } = await end("out-of-memory", { memoryMib: 32 });
    expect({ status, reports }).toEqual({ status: 128 + SIGKILL, reports: [{ event: "out_of_memory" }] });
  });

  test("filling the filesystem is an error that the program survives", async () => {
    const outcome = await end("full-disk", { memoryMib: 32 });
    expect(outcome).toMatchObject({ status: 0, stdout: "No space left on device" });
  });

  test.each(["endless-threads", "endless-pipes", "endless-names"])("%s is refused or killed", async (way) => {
    const { status, reports } = await end(way, { memoryMib: 16 });
    expect([
      { status: 0, reports: [] },
      { status: 128 + SIGKILL, reports: [{ event: "out_of_memory" }] },
    ]).toContainEqual({ status, reports });
  });

  test("the program, stack, heap, mappings and random bytes differ from boot to boot", async () => {
    const boots = [];
    for (let count = 0; count < 3; count++) boots.push((await end("addresses")).stdout.split(" "));
    const varies = boots[0].map((first, index) => boots.some((boot) => boot[index] !== first));
    expect(varies).toEqual([true, true, true, true, true]);
  });
});
