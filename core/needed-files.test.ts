import { expect, test } from "vitest";
import { findNeededFiles } from "./needed-files.ts";

test("an upload of rules takes the files that they include, and no others", async () => {
  const texts: Record<string, string> = {
    "unikiln.yaml": "rules: fw/main.nft",
    "fw/main.nft":
      '# include "old.nft"\ninclude "sets/all.nft"\ninclude "/etc/nftables.d/*.nft"\ninclude "../key"',
    "fw/sets/all.nft": 'include "hosts.nft"',
  };
  const folder = { topNames: ["unikiln.yaml", "fw"], readText: async (path: string) => texts[path] };
  const needed = await findNeededFiles({ ...folder, findDockerfiles: () => [] });
  const paths = [
    "fw/sets/hosts.nft",
    "fw/nftables.d/a.nft",
    "fw/nftables.d/a.txt",
    "fw/old.nft",
    "fw/b.nft",
    "key",
  ];
  expect(paths.filter((path) => needed.needOf(path) === "needed")).toEqual(paths.slice(0, 2));
});
