import { afterAll, beforeAll, expect, test, vi } from "vitest";
import {
  buildFolder,
  busyboxLayers,
  isolateCache,
  startRegistry,
  tarOf,
  textIn,
} from "../test/containers.ts";
import { BUILD_ARGS, CONTEXT, casesFor, DOWNLOADS, SECRETS } from "../test/dockerfile-cases.ts";
import { serveFiles, serveRepository } from "../test/sources.ts";

isolateCache();

const [registry, web, repository] = await Promise.all([
  startRegistry(),
  serveFiles(DOWNLOADS),
  serveRepository(),
]);
afterAll(() => Promise.all([registry, web, repository].map((server) => server.stop())));
beforeAll(() => void vi.stubEnv("UNIKILN_BUILD_ALLOW", `${web.host},${repository.host}`));

const layers = await busyboxLayers();
const base = await registry.push("base", layers, { Cmd: ["id"] });
const onbuild = await registry.push(
  "onbuild",
  [...layers, await tarOf([{ name: "marker", body: "marker" }])],
  {
    Cmd: ["id"],
    OnBuild: ["RUN echo triggered >/out"],
  },
);
const cases = casesFor({
  base,
  onbuild,
  web: web.host,
  git: repository.url,
  commit: repository.commit("ok\n"),
});

test.each(cases)("%s", async (_, lines, expected) => {
  const Dockerfile = /^FROM /m.test(lines) ? lines : `FROM ${base}\n${lines}\n`;
  const request = { settings: { buildArgs: BUILD_ARGS }, secrets: SECRETS };
  const image = await buildFolder({ ...CONTEXT, Dockerfile }, request);
  if (typeof expected === "string") expect((await textIn(image, "out")).trimEnd()).toBe(expected);
  else expect({ healthCheck: undefined, ...image.manifest, ...image.run }).toMatchObject(expected);
});

test("a reference is taken as it is, without its ONBUILD triggers", async () => {
  const image = await buildFolder({}, { input: { reference: onbuild } });
  expect(await textIn(image, "marker")).toBe("marker");
  await expect(textIn(image, "out")).rejects.toThrow("ENOENT");
});
