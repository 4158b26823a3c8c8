// Large inputs that take the builder some seconds.

import { join } from "node:path";
import { expect, test } from "vitest";
import { buildImage } from "./index.ts";
import { compile, scratch } from "./test/fixtures.ts";

const upload = (path: string, settings = {}) =>
  buildImage({ input: { path }, output: join(scratch(), "image"), untrusted: true, settings });

test("a search for libraries ends, however many names and folders there are", async () => {
  const env = {
    LD_PRELOAD: Array.from({ length: 2000 }, (_, index) => `lib${index}.so`).join(" "),
    LD_LIBRARY_PATH: Array.from({ length: 1000 }, (_, index) => `/${index}`).join(":"),
  };
  await expect(upload(compile("int main(void) {}", []), { env })).rejects.toThrow(/over a million searches/);
});

test("an upload may block 100,000 IPv4 addresses", async () => {
  const addresses = Array.from(
    { length: 100_000 },
    (_, at) => `10.${at >> 15}.${(at >> 7) & 255}.${(at & 127) * 2}`,
  );
  const rules = `table ip t { chain c { type filter hook forward priority 0; ip saddr { ${addresses} } drop; }; }`;
  expect((await upload(join(scratch({ "a.nft": rules }), "a.nft"))).variant).toBe("router");
});
