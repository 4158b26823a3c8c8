// No sequence of system calls may crash or hang the kernel. UNIKILN_SEEDS sets how many are tried.
// A seed fixes each thread's calls, but not how the threads interleave.

import { beforeAll, expect, test } from "vitest";
import { compileC, imageOf, sourcesIn } from "./compile.ts";
import { run } from "./run.ts";

const CALLS = 60_000;
const SEEDS = Array.from({ length: Number(process.env.UNIKILN_SEEDS ?? 4) }, (_, seed) => seed);
let program = "";

beforeAll(async () => {
  program = await compileC("fuzzer", sourcesIn("fuzzer"), "glibc-pie");
});

test.each(SEEDS)("the kernel outlives the random calls of seed %i", async (seed) => {
  const image = await imageOf(program, { settings: { args: [String(seed), String(CALLS)] } });
  const { status, reason, reports } = await run({ image });
  // The calls may well ask for more memory than there is.
  if (reports.some(({ event }) => event === "out_of_memory")) expect(status).toBe(137);
  else expect(status, reason).toBe(0);
});
