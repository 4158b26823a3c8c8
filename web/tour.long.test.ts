/** Every page, filled as a team's would be, at three widths, in both themes and by keyboard. */
import { readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { finishedRun, HELLO, httpResult, take } from "../api/test/jobs.ts";
import type { Stack } from "../api/test/stack.ts";
import type { Metric, Result } from "../core/result.ts";
import { catalogDir } from "../host/paths.ts";
import { EVERY_VIEW, review, tabThrough } from "./test/review.ts";
import { failedBuild, setUpSeeded } from "./test/seeded.ts";

const start = setUpSeeded();

function countOf(name: string, ours: number, theirs: number): Metric {
  const samples = { unikernel: Array(6).fill(ours), linux: Array(6).fill(theirs) };
  const detail = name !== "instructions";
  return {
    name,
    label: `${name.replace("_", " ")} per request`,
    unit: "instructions",
    better: "lower",
    samples,
    comparisons: [],
    detail,
  };
}

function resultOf(rate: number): Result {
  const result = httpResult({ unikernel: rate, linux: 4000 }, { port: 80, request: "GET /" });
  const [headline, size] = result.metrics;
  const counts = [
    countOf("instructions", 15_000, 40_000),
    countOf("program_instructions", 10_000, 10_000),
    countOf("kernel_instructions", 5000, 30_000),
  ];
  return {
    ...result,
    metrics: [headline, ...counts, { ...size, samples: { unikernel: [2e7], linux: [4e7] } }],
  };
}

async function furnish(stack: Stack) {
  const { client } = stack;
  const shop = (commit: string) => ({
    ...HELLO,
    name: "shop-checkout",
    revision: { commit, branch: "feature/larger-basket" },
  });
  const older = await finishedRun(stack, { build: shop("1111aaaa") }, resultOf(8000));
  const run = await finishedRun(stack, { build: shop("2222bbbb") }, resultOf(9000));
  const { slug } = await client.publishRun(run.id, { listed: true });
  const upload = await client.upload(new Blob(["FROM scratch\nCOPY app /\n"]), { name: "Dockerfile" });
  const error = {
    code: "build_failed",
    message: "Line 2 of Dockerfile failed: there is no file to copy.",
  } as const;
  const failed = await failedBuild(stack, { build: { input: { upload: upload.id } } }, error);

  const { api: runner, profile } = await stack.enrol("run", "bench-01.example.com", [
    "qemu-microvm",
    "qemu-q35",
    "qemu-kvm",
    "qemu-tcg",
    "firecracker",
  ]);
  await runner.announce({ ...profile, hardware: "AMD EPYC 7B13 64-Core Processor, 16 processors, 64 GiB" });
  const [first, second, live] = (await client.createMatrix(run.build.id, {})).items;
  for (const { id } of [first, second])
    await (await take(runner, id)).report({ outcome: "measured", result: resultOf(9500) });
  const progress = { stage: "sampling", done: 3, total: 12 } as const;
  await (await take(runner, live.id)).heartbeat({ linesBefore: 0, lines: ["Pair 2 of 6"], progress });
  await client.createRun({ build: shop("3333cccc") });
  return { older, run, failed, live, slug, link: (await client.accounts.invite("new@example.com")).url };
}

test("every page fits, passes axe and can be tabbed through", { timeout: 1_800_000 }, async () => {
  const catalog = readdirSync(catalogDir).map((name) => ({ name, description: `The workload ${name}.` }));
  const { page, stack, openSignedOut } = await start({ catalog, leaseSeconds: 1800 });
  const { older, run, failed, live, slug, link } = await furnish(stack);
  const stranger = await openSignedOut();
  const stops = [
    ["home", page, "/", "3333cccc"],
    ["history", page, "/runs", "1111aaaa"],
    ["run", page, `/runs/${run.id}`, "Program and kernel"],
    ["live", page, `/runs/${live.id}`, "Pair 2 of 6"],
    ["failed", page, `/runs/${failed.id}`, "COPY app"],
    ["edit", page, `/runs/${failed.id}/edit?offer=requests`, "Request 1"],
    ["build", page, `/builds/${run.build.id}`, "QEMU emulated"],
    ["matrix", page, `/matrix/${live.matrix}`, "Xen PVH"],
    ["compare", page, `/compare?a=${older.id}&b=${run.id}`, "Medians"],
    ["trends", page, "/trends", "1111aaaa on"],
    ["queue", page, "/queue", "Working"],
    ["project", page, "/project", "No secrets yet"],
    ["account", page, "/account", "Creates the account"],
    ["boards", stranger, "/boards", "shop-checkout"],
    ["shared", stranger, `/shared/${slug}`, "Every sample"],
    ["sign-in", stranger, "/sign-in", "Password"],
    ["sign-up", stranger, link.slice(stack.url.length), "10 characters"],
  ] as const;

  const files = readdirSync(join(import.meta.dirname, "app"), { recursive: true, encoding: "utf8" });
  for (const file of files.filter((name) => name.endsWith("page.tsx"))) {
    const pattern = new RegExp(`^${join("/", dirname(file)).replace(/\[\w+\]/, "[\\w-]+")}([?#]|$)`);
    expect(
      stops.some(([, , path]) => pattern.test(path)),
      `${file} is left out`,
    ).toBe(true);
  }
  for (const [name, tab, path, text] of stops) {
    await tab.goto(path);
    await tab.getByText(text).first().waitFor();
    for (const chart of await tab.locator("div[role=img]").all()) await chart.locator("svg").waitFor();
    await review(tab, `tour-${name}`, EVERY_VIEW);
    await tabThrough(tab, name);
  }
});
