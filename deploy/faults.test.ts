import { isolatedTest } from "./test/isolated.ts";
import { runOrdeal } from "./test/ordeal.ts";

isolatedTest(
  { file: import.meta.filename, name: "12 jobs each end once, through every fault", timeout: 400_000 },
  (folder) => runOrdeal(folder, { runs: 6, rounds: 1, backlog: 12 }),
);
