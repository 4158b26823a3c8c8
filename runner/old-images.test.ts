// Images that an earlier version built still open and run. test/old-images/README.md says how they were made.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { runImage } from "./index.ts";
import { folder, imageOf, program, TARGETS } from "./test/fixtures.ts";

function unpacked(name: string): string {
  const path = join(folder, name);
  writeFileSync(path, gunzipSync(readFileSync(join(import.meta.dirname, "test/old-images", `${name}.gz`))));
  return path;
}

describe.each(TARGETS)("on %s", (target) => {
  test("an image with the minimal kernel runs", async () => {
    const outcome = await runImage({ image: unpacked("hello.img"), target, timeoutSeconds: 60 });
    expect(outcome).toMatchObject({ status: 0, console: expect.stringContaining("Hello, world!\n") });
  });

  test("a volume of the first format opens, with what only its journal holds", async () => {
    const image = await imageOf({ path: program("notes") }, { args: ["/data/notes.txt"] });
    const volumes = [{ source: unpacked("volume.ext4"), path: "/data" }];
    const outcome = await runImage({ image, volumes, target, timeoutSeconds: 60 });
    expect(outcome).toMatchObject({ status: 0, console: expect.stringContaining("by 0\n") });
  });

  test("an image with a fixed resolver keeps it, and finds its companion, with a manifest of today", async () => {
    const options = { target, companions: { redis: {} }, env: { ADDED: "1" }, timeoutSeconds: 60 };
    const outcome = await runImage({ image: unpacked("names.img"), ...options });
    expect(outcome.status).toBe(0);
    expect(outcome.console).toContain(
      "redis is 10.0.2.2, another's\n/etc/resolv.conf: nameserver 10.0.2.3\n",
    );
  });
});
