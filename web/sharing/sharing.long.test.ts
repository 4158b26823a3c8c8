/** A real run with a marker in every input, as strangers see it and as colleagues publish it. The tests share the run. */
import { openAsBlob, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { execa } from "execa";
import { beforeAll, expect, test } from "vitest";
import { mark, markersIn, publishAndSearch } from "../../api/test/strangers.ts";
import type { Run } from "../../core/api.ts";
import { alert, button, expectText, heading, setUpDashboard, strangerBeside } from "../test/browser.ts";
import { review } from "../test/review.ts";

const dashboard = setUpDashboard();
let run: Run;

beforeAll(async () => {
  const { client } = dashboard.service;
  const program = join(dashboard.scratch, "server");
  await execa("gcc", ["-static", "-o", program, join(import.meta.dirname, "marked-server.c")]);
  const upload = await client.upload(await openAsBlob(program), { name: mark("upload") });
  await client.projects.setSecret("default", "TOKEN", { value: mark("secret") });
  const { id } = await client.createRun({
    build: {
      input: { upload: upload.id },
      name: mark("name"),
      revision: { commit: "abcd1234", branch: mark("branch") },
      settings: { args: [`/${mark("argument")}`], env: { CONFIG: `/${mark("variable")}` } },
    },
    settings: {
      ...{ suite: "concurrency", targets: ["unikernel"], pairs: 6, port: 8080, profile: true },
      ...{ connections: 2, levels: [2, 100], keepAlive: true, durationSeconds: 1, warmUpSeconds: 1 },
      path: `/?api_key=${mark("path")}`,
      headers: { "X-Key": mark("header") },
      expect: mark("reply"),
      forms: [mark("form")],
    },
  });
  run = await client.waitForRun(id);
  expect(run.error).toBeNull();
}, 900_000);

test("what the run has recorded of its inputs reaches no route and no page", async () => {
  const { page, service } = dashboard;
  const recorded = ["argument", "variable", "path", "function", "form"];
  expect(markersIn(JSON.stringify(run.result))).toEqual(expect.arrayContaining(recorded));
  expect(markersIn(String(run.result?.sweep?.[0]?.failure?.reason))).not.toEqual([]);

  expect((await publishAndSearch(service, run, "showSettings")).leaks).toEqual({
    getSharedRun: ["argument", "form", "variable"],
  });
  for (const [tick, route] of [
    ["showLog", "getSharedLog"],
    ["showImage", "getSharedImage"],
  ] as const) {
    const { leaks } = await publishAndSearch(service, run, tick);
    expect(Object.keys(leaks)).toEqual([route]);
    for (const place of ["secret", "header", "branch"]) expect(leaks[route]).not.toContain(place);
  }
  const { slug, leaks } = await publishAndSearch(service, run);
  expect(leaks).toEqual({});

  await page.goto("/sign-in");
  const stranger = await strangerBeside(page);
  const files = readdirSync(join(import.meta.dirname, "../app"), { recursive: true, encoding: "utf8" });
  const pages = files.filter((file) => file.endsWith("page.tsx")).map((file) => join("/", dirname(file)));
  expect(pages).toContain("/shared/[slug]");
  for (const pattern of pages) {
    const id = pattern.startsWith("/builds") ? run.build.id : run.id;
    const path = pattern.replace("[slug]", slug).replace("[id]", id);
    const served = await (await stranger.goto(path, { waitUntil: "networkidle" }))?.text();
    expect(markersIn(`${served}${await stranger.content()}`), path).toEqual([]);
  }
  await stranger.goto(`/shared/${slug}`);
  await expectText(heading(stranger), /Requests per second/);
  await review(stranger, "shared-plain");
  await stranger.context().close();
}, 600_000);

test("Update on a page left open undoes nothing that a colleague has done", async () => {
  const { page, service } = dashboard;
  const { client } = service;
  const publication = async () => (await client.getRun(run.id)).publication;
  await client.publishRun(run.id, { showLog: true });
  await page.goto(`/runs/${run.id}`);
  await button(page, "Update").waitFor();

  await client.publishRun(run.id, { showLog: false });
  await button(page, "Update").click();
  await expectText(alert(page), "changed what this run shows");
  expect([await page.getByLabel("Show its log").isChecked(), (await publication())?.showLog]).toEqual([
    false,
    false,
  ]);

  await client.unpublishRun(run.id);
  await button(page, "Update").click();
  await expectText(alert(page), "withdrawn this run");
  expect(await publication()).toBeNull();
  await review(page, "run-withdrawn");

  await button(page, "Publish").click();
  await page.getByLabel("Public title").and(page.locator("form[aria-label=Update] input")).fill("Renamed");
  await button(page, "Update").click();
  await expect.poll(publication, { timeout: 60_000 }).toMatchObject({ title: "Renamed" });
}, 300_000);
