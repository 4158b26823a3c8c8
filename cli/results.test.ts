import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratch } from "../builder/test/fixtures.ts";
import { runChecked } from "../host/child.ts";
import { cliPath } from "../host/paths.ts";

test("a run of one case keeps the page's own text and the other cases, failures included", async () => {
  const page = join(scratch(), "page.md");
  writeFileSync(page, "# Mine\n");
  writeFileSync(page.replace(/md$/, "json"), JSON.stringify({ "http/nginx": { failure: "It <broke>." } }));
  await runChecked([cliPath, "results", "memory/hello", "--targets", "unikernel", "--write", page]);
  const text = readFileSync(page, "utf8");
  expect(text.match(/^# Mine$|^## Speed$/gm)).toHaveLength(2);
  expect(text).toMatch(/`memory\/hello` +\| \d+ MiB .* \d+ KiB/);
  expect(text).toMatch(/`http\/nginx`[ |]+failed.*It \\<broke\\>/s);

  const printed = await runChecked([cliPath, "results", "unikraft", "--from", page]);
  expect(printed).toMatch(/`memory\/hello` +\| Least memory +\| \d+ MiB .* (TCG|KVM)/);
  expect(printed).toMatch(/\| Least memory, hello +\| 2 MB +\| \d+ MiB/);
  await expect(runChecked([cliPath, "results", "stream", "--from", page])).rejects.toThrow(/No such figures/);
});
