// What a run says of a crash, from the dump that the kernel sends. The long tests have other languages, and `--gdb`.

import { statSync } from "node:fs";
import { split } from "shlex";
import { expect, test } from "vitest";
import { imageOf, newPath } from "./compile.ts";
import { compileCrashing, gdb } from "./crashes.ts";
import { run } from "./run.ts";

test("a crash names its file, function and stack, and gdb opens its dump", async () => {
  const image = await imageOf(await compileCrashing());
  const coreFile = newPath("shop.core");
  const { status, reason, crash } = await run({ image, args: ["fault"], coreFile });
  expect(status).toBe(139);
  expect(reason).toMatch(/killed by SIGSEGV at address 0x0, in parse_order \(\/app\/shop, crashing\.c:\d+\)/);
  expect(crash?.frames.slice(0, 2).map((frame) => frame.function)).toEqual(["parse_order", "main"]);
  expect(statSync(coreFile).mode & 0o777).toBe(0o600);

  const [, ...words] = split(crash?.kept?.split("Open it with: ")[1] ?? "");
  const text = await gdb(words, ["backtrace", "print order", "thread apply all backtrace"]);
  expect(text).toMatch(/#0 .* parse_order \(quantity=0x0\).*\n(.*\n)*#1 .* main /);
  expect(text).toContain('"seventeen apples"');
  expect(text).toMatch(/^Thread 2 /m);
}, 120_000);
