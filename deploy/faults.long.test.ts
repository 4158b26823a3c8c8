/** UNIKILN_SEED chooses other faults. */
import { isolatedTest } from "./test/isolated.ts";
import { runOrdeal } from "./test/ordeal.ts";

isolatedTest(
  {
    file: import.meta.filename,
    name: "200 jobs each end once, through every fault five times",
    timeout: 1_800_000,
  },
  (folder) => runOrdeal(folder, { runs: 100, rounds: 5, backlog: 6 }),
);
