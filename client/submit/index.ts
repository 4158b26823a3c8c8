/** Benchmarks an input on a service, and judges the result. */
import { invalidConfig, UnikilnError } from "../../core/errors.ts";
import { type Gate, judge, type Outcome } from "../gate/judge.ts";
import { Client } from "../index.ts";
import { note } from "../terminal.ts";
import type { Ci } from "./ci.ts";
import { follow } from "./follow.ts";
import { patiently } from "./patience.ts";
import { queueRun } from "./queue.ts";
import type { SubmitRequest } from "./request.ts";

/** A token that may create projects gets the one that it names. */
async function connect({ server, token, project }: SubmitRequest, signal: AbortSignal): Promise<Client> {
  if (!server) throw invalidConfig("Say where the service is, with --server or in UNIKILN_SERVER.");
  if (!token)
    throw invalidConfig(
      `Set UNIKILN_TOKEN. Make a token at ${server}/account, or with \`unikiln admin token\`.`,
    );
  if (!/^[\w-]+$/.test(token))
    throw invalidConfig("UNIKILN_TOKEN holds more than a token. Paste it again, with no quotes.");
  const client = new Client(server, { token, project });
  const names = (await patiently(() => client.projects.list({ signal }), signal)).map(({ name }) => name);
  if (project && !names.includes(project)) {
    await client.projects.create(project).then(
      () => note(`Created the project ${project}.`),
      // Either a parallel job has just made it, or the next request says that it is out of reach.
      () => undefined,
    );
  }
  return client;
}

async function measure(request: SubmitRequest, ci: Ci, signal: AbortSignal): Promise<Outcome> {
  const client = await connect(request, signal);
  const { run: queued, warnings } = await queueRun(client, request, ci, signal);
  const url = `${request.server}/runs/${queued.id}`;
  note(`The run is at ${url}`);
  const run = await follow(client, queued.id, signal);
  const outcome = { name: run.build.name, url, run, builds: run };
  if (run.state !== "succeeded") {
    const reason = run.error?.message ?? "The run was cancelled.";
    return { ...outcome, console: run.error?.console, gate: { status: "failed", reason, warnings } };
  }
  const result = await patiently(() => client.getResult(run.id, { signal }), signal);
  const gate = judge(result, request.policy, run);
  return { ...outcome, result, gate: { ...gate, warnings: [...warnings, ...gate.warnings] } };
}

/** A failure that the user can put right is an outcome too, so that it reaches the report and the comment. */
export async function submit(request: SubmitRequest, ci: Ci, signal: AbortSignal): Promise<Outcome> {
  const unmeasured = (status: Gate["status"], reason: string): Outcome => ({
    name: request.name ?? request.input,
    gate: { status, reason, warnings: [] },
  });
  if (!request.token && ci.isFork)
    return unmeasured(
      "skipped",
      "This change comes from a fork, which gets no token, so nothing was measured.",
    );
  try {
    return await measure(request, ci, signal);
  } catch (error) {
    if (!(error instanceof UnikilnError) || signal.aborted) throw error;
    return unmeasured("failed", error.message);
  }
}
