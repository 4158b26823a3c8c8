import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { unitTests } from "./lib/unit-tests.mjs";

test("a unit test is one whose imports reach nothing that starts a process", () => {
  const folder = mkdtempSync(join(tmpdir(), "unikiln-unit-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const files = {
    "spawn.ts": `import { spawn } from "node:child_process";`,
    "index.ts": `import "./pure.ts";\nexport {\n  run,\n} from "./spawn.ts";`,
    "pure.ts": `import "./cycle.ts";\nimport type { Child } from "./spawn.ts";`,
    "cycle.ts": `import { sum } from "./pure.ts";`,
    "pure.test.ts": `import { sum } from "./pure.ts";`,
    "pure.long.test.ts": `import { sum } from "./pure.ts";`,
    "indirect.test.ts": `import { type Child, run } from "./index.ts";`,
    "dynamic.test.ts": `await import(${JSON.stringify("./spawn.ts")});`,
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  expect(unitTests(folder)).toEqual(["pure.test.ts"]);
});
