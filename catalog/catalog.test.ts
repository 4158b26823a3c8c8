import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { buildImage } from "../builder/index.ts";
import { scratch } from "../builder/test/fixtures.ts";
import { awaitAnswer, runImage, withGuest } from "../runner/index.ts";

const build = (catalog) => buildImage({ input: { catalog }, output: join(scratch(), "image") });

describe.each(["linux", "unikernel"])("on %s", (target) => {
  test("hello greets and ends", async () => {
    const { path } = await build("hello");
    const outcome = await runImage({ image: path, target, timeoutSeconds: 60 });
    expect(outcome).toMatchObject({ status: 0, console: expect.stringContaining("Hello, world!\n") });
  });

  test.each(["go-http", "rust-http", "uring-http"])(
    "%s answers on the port that it declares",
    async (name) => {
      const { path, run } = await build(name);
      const reply = await withGuest({ image: path, target }, (guest) =>
        awaitAnswer(guest, { port: run.port, path: "/" }, 60),
      );
      expect(reply).toMatchObject({ status: 200 });
    },
  );
});

test("hello is under 190 kB, and the kernel with a network under 1.3 MB", async () => {
  expect((await build("hello")).bytes).toBeLessThan(190_000);
  expect(await build("go-http")).toMatchObject({
    variant: "network",
    kernelBytes: expect.toSatisfy((it) => it < 1_300_000),
  });
});
