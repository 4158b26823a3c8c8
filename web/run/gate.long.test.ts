/** From the downloaded `submit` to a failed gate's page, with a real service, guests and browser. */
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, test } from "vitest";
import { buildGateServer } from "../../cli/test/gate-server.ts";
import { runChild } from "../../host/child.ts";
import { expectText, setUpDashboard } from "../test/browser.ts";
import { review } from "../test/review.ts";

const dashboard = setUpDashboard();

test("a gate that fails says why, in its comment, its file and its page", {
  timeout: 1_200_000,
}, async () => {
  const { page, service, scratch } = dashboard;
  const bundle = await fetch(`${service.url}/api/v1/unikiln-submit.mjs`);
  await writeFile(join(scratch, "unikiln-submit.mjs"), await bundle.text());
  await mkdir(join(scratch, "shop"));
  await writeFile(
    join(scratch, "shop", "unikiln.yaml"),
    "program: server\nmeasure: instructions\nthresholds: {instructions: 1%, size: 2%}\n",
  );
  function submit(addedRounds: number, flags: string) {
    buildGateServer(join(scratch, "shop", "server"), addedRounds);
    const env = { UNIKILN_SERVER: service.url, UNIKILN_TOKEN: service.token };
    return runChild([process.execPath, "unikiln-submit.mjs", "shop", ...flags.split(" ")], {
      cwd: scratch,
      env,
    });
  }

  const base = await submit(0, "--commit aaaa1111 --targets unikernel --pairs 6");
  expect(base.exitCode, base.stderr).toBe(0);
  // About 4% more work, which the default threshold would pass.
  const gate = "--against aaaa1111 --fail-on-regression --format markdown --flame-graph graph.svg";
  const { exitCode, stdout, stderr } = await submit(160, `--commit bbbb2222 --pairs 8 ${gate}`);
  expect(exitCode, stderr).toBe(1);
  expect(stdout).toMatch(/\| 1% \| regression \|.*\| 2% \| within threshold \|.*\| added\\_work \|/s);
  expect(await readFile(join(scratch, "graph.svg"), "utf8")).toMatch(/added_work \(.*on the base/);

  await page.goto(String(/The run is at (\S+)/.exec(stderr)?.[1]));
  await expectText(
    page.getByRole("region", { name: "Gate", exact: true }),
    /finds a regression.*added_work/s,
  );
  const graph = page.getByRole("region", { name: "Differential flame graph" });
  expect(await graph.getByRole("button", { name: /^added_work/ }).getAttribute("data-tone")).toBe("grew");
  await review(page, "gate");
});
