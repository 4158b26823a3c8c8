import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { packageRoot } from "../../host/paths.ts";
import { callTable } from "./call-table.ts";

const MARK = "<!-- The rest is generated: npx vitest run kernel/test/call-table --update -->\n\n";

test("docs/compatibility.md is current. If not: npx vitest run kernel/test/call-table --update", async () => {
  const path = join(packageRoot, "docs", "compatibility.md");
  const [written] = readFileSync(path, "utf8").split(MARK);
  await expect(written + MARK + callTable()).toMatchFileSnapshot(path);
});

test("no call that the kernel's table names is listed as absent", () => {
  const table = readFileSync(join(packageRoot, "kernel", "linux", "src", "syscall", "table.rs"), "utf8");
  const absent = callTable().split("### ")[2];
  expect(absent).toContain("`init_module`");
  expect(table.match(/(?<=__NR_)\w+/g).filter((name) => absent.includes(`\`${name}\``))).toEqual([]);
});
