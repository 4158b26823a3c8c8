/** schemathesis makes requests from the OpenAPI document, valid and not, and holds each answer to it. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fromPyPi } from "../deploy/test/tools.ts";
import { runChild } from "../host/child.ts";
import { finishedRun, HELLO, httpResult } from "./test/jobs.ts";
import { shareServers, startStack } from "./test/stack.ts";

shareServers();

/** Not `positive_data_acceptance`: no schema can say which uploads exist, or which settings go together. */
const CHECKS = [
  "not_a_server_error",
  "status_code_conformance",
  "content_type_conformance",
  "response_headers_conformance",
  "response_schema_conformance",
  "negative_data_rejection",
  "ignored_auth",
];

/** Its own list lacks 413. */
const REFUSALS =
  "[checks.negative_data_rejection]\nexpected-statuses = [400, 401, 403, 404, 409, 413, 429]\n";

const WORKERS = "^/api/v1/worker/";

async function fuzz(caller: "user" | "worker", filters: string[]): Promise<void> {
  const schemathesis = await fromPyPi("schemathesis", "4.32.5");
  const stack = await startStack({ limits: { requestsPerMinute: 1e7, unfinishedJobs: 1e6 } });
  const run = await finishedRun(stack, { build: HELLO }, httpResult({ unikernel: 2, linux: 1 }));
  const { slug } = await stack.client.publishRun(run.id, { listed: true });
  const [series] = await stack.client.history.listSeries();
  const worker = await stack.enrol("build");
  const held = await stack.client.createBuild(HELLO);
  if (caller === "worker") await worker.api.claim(held.id);

  // Made-up ids would stop at "not found".
  const parameters = {
    "^/api/v1/runs/": `"path.id" = "${run.id}"`,
    "^/api/v1/builds/": `"path.id" = "${run.build.id}"`,
    "/\\{slug\\}": `"path.slug" = "${slug}"`,
    "^/api/v1/points": `"query.series" = "${series?.id}"`,
    "^/api/v1/projects/": '"path.project" = "default"',
    [WORKERS]: `"path.id" = "${held.id}", "path.attempt" = 1`,
  };
  const config = Object.entries(parameters).map(
    ([path, values]) =>
      `[[operations]]\ninclude-path-regex = '${path}'\nexclude-method = "DELETE"\nparameters = { ${values} }\n`,
  );
  // Left to itself, the fuzzer takes ids from replies, and so revokes the token that it calls with.
  const spare = await stack.client.accounts.createToken({ name: "spare" });
  config.push(
    `[[operations]]\ninclude-path-regex = '^/api/v1/tokens/'\nparameters = { "path.id" = "${spare.id}" }\n`,
  );
  writeFileSync(join(stack.scratch, "schemathesis.toml"), [REFUSALS, ...config].join(""));

  const { exitCode, stdout, stderr } = await runChild(
    [
      ...[schemathesis, "run", `${stack.url}/api/v1/openapi.json`, ...filters, `--checks=${CHECKS}`],
      ...["--header", `Authorization: Bearer ${caller === "user" ? stack.token : worker.key}`],
      ...[
        "--phases=examples,coverage,fuzzing",
        "--max-examples=25",
        `--seed=${process.env.UNIKILN_SEED ?? 1}`,
      ],
      ...["--max-redirects=0", "--generation-database=none", "--suppress-health-check=all", "--no-color"],
    ],
    { cwd: stack.scratch, timeoutMs: 1_500_000 },
  );
  expect(exitCode, stdout + stderr).toBe(0);
  process.stdout.write(stdout.slice(stdout.lastIndexOf("API Operations")));
  // The caller was not signed out on the way, which would have left the rest untried.
  await (caller === "user" ? stack.client.listRuns() : worker.api.next());
}

test(
  "no request of a user's draws a server error, or an answer that the document does not allow",
  { timeout: 1_800_000 },
  () => fuzz("user", ["--exclude-path-regex", WORKERS]),
);

test("nor does one of a worker's", { timeout: 1_800_000 }, () =>
  fuzz("worker", ["--include-path-regex", WORKERS]),
);
