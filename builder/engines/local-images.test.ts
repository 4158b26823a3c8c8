// A real buildah store, in a folder of the test's own.

import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { buildFolder, isolateCache, layerOf, textIn } from "../test/containers.ts";

isolateCache();

const folder = mkdtempSync(join(tmpdir(), "unikiln-store-"));
const buildah = (...args) => execFileSync("buildah", args, { cwd: folder, stdio: "pipe" }).toString().trim();

function commit(name, word) {
  const container = buildah("from", "scratch");
  writeFileSync(join(folder, "word"), word);
  buildah("add", container, "base.tar", "word", "/");
  buildah("config", "--cmd", "id", container);
  buildah("commit", "--rm", container, name);
}

beforeAll(async () => {
  const settings = `[storage]\ndriver = "vfs"\ngraphroot = "${folder}/store"\nrunroot = "${folder}/run"\n`;
  writeFileSync(join(folder, "storage.conf"), settings);
  writeFileSync(join(folder, "base.tar"), await layerOf());
  vi.stubEnv("CONTAINERS_STORAGE_CONF", join(folder, "storage.conf"));
  commit("docker.io/library/official:1-slim", "official");
  commit("mine", "mine");
});
afterAll(() => {
  execFileSync("chmod", ["-R", "u+w", folder]);
  rmSync(folder, { recursive: true });
});

test("bases come from the store, however the Dockerfile spells them, and follow a new commit", async () => {
  const Dockerfile = `ARG NAME=official VERSION=1
FROM \${NAME}:\${VERSION}-slim AS official
COPY --from=mine /word /other
RUN cat /word /other >/out`;
  const first = await buildFolder({ Dockerfile });
  expect(await textIn(first, "out")).toBe("officialmine");
  expect(first.log).toContain("Taking localhost/mine:latest from this machine's images.");

  commit("mine", "changed");
  const second = await buildFolder({ Dockerfile });
  expect(await textIn(second, "out")).toBe("officialchanged");
  expect(second.log).not.toContain("Taking docker.io/library/official");
});

test("an upload gets an official image from it, and no other", async () => {
  const request = { untrusted: true, owner: "project" };
  const image = await buildFolder({}, { ...request, input: { reference: "official:1-slim" } });
  expect(await textIn(image, "word")).toBe("official");
  await expect(buildFolder({ Dockerfile: "FROM localhost/mine" }, request)).rejects.toThrow(
    /^Line 1 .*localhost\/mine/,
  );
});
