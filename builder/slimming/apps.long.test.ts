// Slimming traces one request. The app's other requests must work all the same.

import { readFileSync } from "node:fs";
import { afterAll, expect, test, vi } from "vitest";
import { totalOf } from "../../core/build.ts";
import { awaitAnswer, withGuest } from "../../runner/index.ts";
import { prepareExpress, prepareFastApi } from "../test/apps.ts";
import { buildFolder, isolateCache, startRegistry } from "../test/containers.ts";

vi.setConfig({ testTimeout: 900_000 });
isolateCache();
const registry = await startRegistry();
vi.stubEnv("UNIKILN_BUILD_MIRROR", registry.host);
afterAll(() => registry.stop());

test.each([
  ["FastAPI", prepareFastApi, { expect: "<p>first note, JST, xn--bcher-kva.example</p>" }],
  [
    "Express",
    prepareExpress,
    { headers: { "Content-Type": "application/json" }, body: '{"text":"late"}', expect: "<p>late</p>" },
  ],
])("%s answers a request that was not traced", async (_, prepare, request) => {
  const image = await buildFolder(await prepare(registry), { settings: { slim: true } });
  const reply = await withGuest({ image: image.path }, (guest) =>
    awaitAnswer(guest, { port: image.run.port, path: "/notes", ...request }, 240),
  );
  expect(reply.status).toBe(200);
  expect(totalOf(image.removed, "bytes")).toBeGreaterThan(30 * 2 ** 20);
  expect(readFileSync(image.path).includes("Usage: perl")).toBe(false);
});
