// No sequence of system calls may crash or hang the kernel. UNIKILN_SEEDS sets how many are tried.
// A seed fixes each thread's calls, but not how the threads interleave. An odd seed has two vCPUs.

import { beforeAll, expect, test } from "vitest";
import { runImage } from "../../runner/index.ts";
import { compileC, imageOf, sourcesIn } from "./compile.ts";

const CALLS = 60_000;
const SEEDS = Array.from({ length: Number(process.env.UNIKILN_SEEDS ?? 3) }, (_, seed) => seed);
let program = "";

beforeAll(async () => {
  program = await compileC("fuzzer", sourcesIn("fuzzer"), "glibc-pie");
});

test.each(SEEDS)(
  "the kernel outlives the random calls of seed %i",
  async (seed) => {
    const settings = { args: [String(seed), String(CALLS)], cpus: 1 + (seed % 2) };
    const image = await imageOf(program, { settings });
    const { status, reason, reports } = await runImage({ image, memoryMib: 160, timeoutSeconds: 300 });
    // The calls may well ask for more memory than there is.
    const ranOut = reports.some(({ event }) => event === "out_of_memory");
    expect(ranOut ? [0, 137] : [0], reason).toContain(status);
  },
  400_000,
);
