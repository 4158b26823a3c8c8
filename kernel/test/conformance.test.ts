// Every check in checks/ must pass on Linux, which makes it the right answer, and on the unikernel.

import { chmodSync, mkdirSync, readFileSync, symlinkSync, utimesSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { compileC, FLAVOURS, imageOf, scratchDir, sourcesIn } from "./compile.ts";
import { runChecks } from "./run.ts";

const AREAS = sourcesIn("checks").map((path) => {
  const source = readFileSync(path, "utf8");
  const area = basename(path, ".c");
  const titles = [...source.matchAll(/^CHECK\((\w+)\)/gm)].map(([, name]) => `${area} ${name}`);
  return { area, titles, needsNetwork: source.includes("harness/sockets.h") };
});

const RUNS = [
  ...Object.keys(FLAVOURS).flatMap((flavour) =>
    ["linux", "unikernel"].map((target) => ({ flavour, target, hypervisor: "qemu-microvm", network: true })),
  ),
  { flavour: "glibc", target: "unikernel", hypervisor: "qemu-q35", network: true },
  { flavour: "musl", target: "unikernel", hypervisor: "qemu-microvm", network: false },
];

const data = join(scratchDir, "data");

beforeAll(() => {
  mkdirSync(join(data, "folder"), { recursive: true });
  writeFileSync(join(data, "folder", "file"), "in a folder");
  symlinkSync("folder/file", join(data, "link"));
  writeFileSync(join(data, "scratch"), "from the image");
  // As `letter_at` gives them.
  const letters = Uint8Array.from({ length: 3 * 4096 + 100 }, (_, offset) => 97 + (offset % 23));
  writeFileSync(join(data, "letters"), letters);
  chmodSync(join(data, "letters"), 0o640);
  utimesSync(join(data, "letters"), 1234567890, 1234567890);
});

for (const { flavour, target, hypervisor, network } of RUNS) {
  describe(`${flavour} on ${target}, ${hypervisor}${network ? "" : ", without a network"}`, () => {
    const areas = AREAS.filter(({ needsNetwork }) => network || !needsNetwork);
    let results = new Map();

    beforeAll(async () => {
      const program = await compileC("checks", [...sourcesIn("harness"), ...sourcesIn("checks")], flavour);
      const env = { GREETING: "two words=żółć", BUILT_AT: String(Math.floor(Date.now() / 1000)) };
      const settings = { args: areas.map(({ area }) => area), env, network };
      const image = await imageOf(program, { settings, files: [{ host: data, guest: "/data" }] });
      results = await runChecks({ image, target, hypervisor });
    }, 400_000);

    test.each(areas)("$area", ({ titles }) => {
      expect(titles).not.toEqual([]);
      const failed = titles.filter((title) => results.get(title) !== "ok");
      expect(failed.map((title) => `${title}: ${results.get(title) ?? "did not run"}`)).toEqual([]);
    });
  });
}
