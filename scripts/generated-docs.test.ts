import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PAGES, regenerate } from "./generated-docs.ts";

test.each(Object.entries(PAGES))("%s is up to date (`npm run docs` rewrites it)", async (page, tables) => {
  const path = join(import.meta.dirname, "..", page);
  await expect(regenerate(readFileSync(path, "utf8"), tables)).toMatchFileSnapshot(path);
});
