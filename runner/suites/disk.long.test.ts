import { expect, test } from "vitest";
import { buildImage } from "../../builder/index.ts";
import { runImage } from "../index.ts";
import { folder } from "../test/fixtures.ts";
import { parseFio } from "./disk.ts";

test("fio gives a figure for each job, and a job with an error gives none", async () => {
  const { path: image } = await buildImage({ input: { catalog: "fio" }, output: `${folder}/fio.img` });
  const volumes = [{ source: { sizeMib: 256 }, path: "/data" }];
  const { status, console } = await runImage({ image, volumes, timeoutSeconds: 100 });
  const figure = expect.toSatisfy((value) => value > 0);
  expect([status, parseFio(console)]).toEqual([
    0,
    { sequential_write: figure, sequential_read: figure, random_reads: figure, synced_writes: figure },
  ]);
  expect(parseFio(console.replace(/;random_reads;(\d+);0;/, ";random_reads;$1;5;"))).not.toHaveProperty(
    "random_reads",
  );
});
