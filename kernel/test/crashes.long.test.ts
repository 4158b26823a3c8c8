// The stack of a crash for each kind of program and kernel, and a session of gdb.

import { join } from "node:path";
import { expect, test } from "vitest";
import type { RunImageOptions } from "../../runner/index.ts";
import { freePort } from "../../runner/test/clients.ts";
import { compileGo, compileRust, imageOf, sourceDir } from "./compile.ts";
import { compileCrashing, gdb } from "./crashes.ts";
import { run } from "./run.ts";

const PATIENCE_MS = 240_000;

async function crashOf(options: RunImageOptions): Promise<{ reason?: string; stack: string }> {
  const { reason, crash } = await run({ ...options, wantsAgent: true });
  return { reason, stack: crash?.frames.map((frame) => frame.function).join(" ") ?? "" };
}

test.each([
  ["dynamic", [], {}],
  ["static, built with the minimal kernel", ["-static"], { network: false }],
  ["static and movable, on two vCPUs", ["-static-pie"], { cpus: 2 }],
])(
  "a C program that is %s",
  async (_name, flags, settings) => {
    const image = await imageOf(await compileCrashing(...flags), { settings });
    const fault = await crashOf({ image, args: ["fault"] });
    expect(fault.reason).toMatch(/reading order 17.*SIGSEGV at address 0x0, in parse_order \(\/app\/shop, /);
    expect(fault.stack).toMatch(/^parse_order main /);
    const aborted = await crashOf({ image, args: ["abort"] });
    expect(aborted.reason).toMatch(/SIGABRT, in .*, called from main \(\/app\/shop, crashing\.c:\d+\)/);
  },
  PATIENCE_MS,
);

test(
  "a stack overflow, and a child's crash",
  async () => {
    const image = await imageOf(await compileCrashing());
    expect((await crashOf({ image, args: ["overflow"] })).stack).toMatch(/^(recurse ){40}/);
    const notes: string[] = [];
    const { status } = await run({ image, args: ["child"], onNote: (note) => notes.push(note) });
    expect(status).toBe(0);
    expect(notes.join("\n")).toMatch(/The child process shop was killed by SIGSEGV.*#1 +main/s);
  },
  PATIENCE_MS,
);

test(
  "a Rust program, also where it aborts from its signal stack",
  async () => {
    const image = await imageOf(await compileRust(join(sourceDir, "programs", "crashing.rs")));
    const fault = await crashOf({ image });
    expect(fault.reason).toMatch(/SIGSEGV at address 0x8, in crashing::parse_order \(\/app\/rust/);
    expect(fault.stack).toMatch(/^crashing::parse_order crashing::main /);
    expect((await crashOf({ image, args: ["overflow"] })).reason).toMatch(
      /SIGABRT.* from crashing::recurse /,
    );
  },
  PATIENCE_MS,
);

test(
  "a Go program, by its own traceback or by its dump",
  async () => {
    const image = await imageOf(await compileGo(join(sourceDir, "programs", "nil_order.go")));
    expect((await crashOf({ image })).reason).toMatch(
      /nil pointer.* in main\.parseOrder \(nil_order\.go:\d+\)/,
    );
    const dumped = await crashOf({ image, env: { GOTRACEBACK: "crash" } });
    expect(dumped.reason).toMatch(/SIGABRT, in main\.parseOrder \(nil_order\.go:\d+\)/);
    expect(dumped.stack).toMatch(/^runtime\.raise\S* runtime\.dieFromSignal /);
  },
  PATIENCE_MS,
);

test.each([1, 2])(
  "gdb stops at breakpoints, steps, watches and sees threads, on %i vCPUs",
  async (cpus) => {
    const [image, gdbPort] = [await imageOf(await compileCrashing()), await freePort()];
    const commands = [
      `target remote 127.0.0.1:${gdbPort}`,
      ...["break add_order", "continue", "backtrace", "info threads", "set variable quantity = 50"],
      ...["delete", "finish", "watch total", "continue", "delete", "print add_order(1)"],
      ...["next", "next", "continue"],
    ];
    let session = Promise.resolve("The run invited no debugger.");
    const onNote = (note: string): void => {
      if (note.includes("waits for a debugger")) session = gdb([], commands).catch(String);
    };
    const outcome = await run({ image, cpus, gdbPort, onNote, wantsAgent: true });
    const text = await session;
    expect(text).toMatch(/Thread \d .* hit Breakpoint 1, add_order \(quantity=5\)/);
    expect(text).toMatch(/#1 .* take_order/);
    expect(text).toMatch(/Hardware watchpoint 2: total\s+Old value = 50\s+New value = 57/);
    expect(text).toContain("exited normally");
    expect(outcome.stdout).toContain("total 58\n");
  },
  PATIENCE_MS,
);
