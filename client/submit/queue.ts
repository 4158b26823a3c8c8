/** Uploads a submission, finds its base and queues its run. */

import { createHash, randomUUID } from "node:crypto";
import type { Lineage, Revision, Run } from "../../core/api.ts";
import { overlay } from "../../core/settings/index.ts";
import { withGatePairs } from "../gate/judge.ts";
import type { Client } from "../index.ts";
import { buildLoad } from "../load-build.ts";
import { note } from "../terminal.ts";
import { findBase } from "./base.ts";
import type { Ci } from "./ci.ts";
import { lineageOf, readCommit } from "./git.ts";
import { sendInputs, Uploader } from "./inputs.ts";
import { loadInputOf } from "./load.ts";
import { patiently } from "./patience.ts";
import { type SubmitRequest, secretsDigest } from "./request.ts";

/** A commit that git knows gets its whole hash, so that one commit has one name. */
async function sourceOf(request: SubmitRequest, ci: Ci): Promise<{ revision: Revision; lineage?: Lineage }> {
  const { commit = ci.revision.commit, branch = ci.revision.branch } = request;
  const known = commit === undefined ? undefined : await readCommit(commit);
  if (!commit || !known?.hash.startsWith(commit)) return { revision: { ...ci.revision, commit, branch } };
  return { revision: { ...ci.revision, commit: known.hash, branch }, lineage: await lineageOf(known) };
}

export async function queueRun(
  client: Client,
  request: SubmitRequest,
  ci: Ci,
  signal: AbortSignal,
): Promise<{ run: Run; warnings: string[] }> {
  const { name, secretEnv, foreign } = request;
  const { against, failOnRegression } = request.policy;
  const loadInput = loadInputOf(request);
  const uploader = new Uploader(client, signal);
  const sent = await sendInputs(uploader, request.build);
  const build = { ...sent.build, name: name ?? sent.build.name, secretEnv, ...(await sourceOf(request, ci)) };
  const given = overlay([sent.run, request.settings]);
  const chosen = against || failOnRegression ? withGatePairs(given) : given;
  const loadBuild =
    loadInput &&
    (await buildLoad(client, (await sendInputs(uploader, loadInput)).build, {
      signal,
      onLog: (line) => note(`  ${line}`),
    }));
  const settings = { ...chosen, loadBuild, foreign: foreign && (await uploader.sendForeign(foreign)) };
  const base =
    against === undefined
      ? undefined
      : await patiently(() => findBase({ client, against, build, isNamed: name !== undefined, ci }), signal);

  // A retry of a CI job gets the first try's run, so that nobody can retry their way to a verdict.
  const identity = [
    ci.job || randomUUID(),
    request.input,
    request.loadFrom,
    uploader.hashes,
    build.name,
    build.settings,
    build.revision,
    build.files?.map(({ path }) => path),
    chosen,
    against,
    Boolean(base?.build),
    secretsDigest(request),
  ];
  const idempotencyKey = createHash("sha256").update(JSON.stringify(identity)).digest("hex");
  const create = (): Promise<Run> =>
    client.createRun({ build, settings, base: base?.build?.id }, { idempotencyKey, signal });
  return { run: await patiently(create, signal), warnings: base?.warnings ?? [] };
}
