import { createHash, createHmac, randomUUID } from "node:crypto";
import { type Command, Option } from "commander";
import { Client } from "../client/index.ts";
import { findBase } from "../client/submit/base.ts";
import { type Ci, readCi } from "../client/submit/ci.ts";
import { FORMATS, type Format } from "../client/submit/formats.ts";
import { EXIT, judge, type Outcome, type Policy } from "../client/submit/gate.ts";
import { lineageOf, readCommit } from "../client/submit/git.ts";
import { reportToGitHub } from "../client/submit/github.ts";
import { sendInputs, Uploader } from "../client/submit/inputs.ts";
import { patiently } from "../client/submit/patience.ts";
import { Commit, type Lineage, Name, ProjectName, type Revision, type Run } from "../core/api.ts";
import { RunSettings } from "../core/config.ts";
import { UnikilnError } from "../core/errors.ts";
import { addSettingOptions, foreignOf, type SettingOptions, settingsOf } from "./bench-options.ts";
import { addBuildOptions, type BuildOptions, toBuildRequest } from "./build-options.ts";
import { parseBy, readNumber, untilInterrupted } from "./run-options.ts";
import { parseServer } from "./server-option.ts";
import { note } from "../client/terminal.ts";

/** Enough to find a change of 20% almost every time: see docs/method.md. */
const GATE_PAIRS = 20;
const GIVE_UP_MS = 10 * 60_000;

interface Options extends BuildOptions, SettingOptions, Policy {
  server?: string;
  project?: string;
  name?: string;
  commit?: string;
  branch?: string;
  format: Format;
  github?: boolean;
}

interface Request {
  input: string;
  args: string[];
  options: Options;
  ci: Ci;
  signal: AbortSignal;
}

/** A token that may create projects gets the one that it names. */
async function connect(
  { options: { server, project }, signal }: Request,
  token: string | undefined,
): Promise<Client> {
  const refuse = (message: string): UnikilnError => new UnikilnError("invalid_config", message);
  if (!server) throw refuse("Say where the service is, with --server or in UNIKILN_SERVER.");
  if (!token)
    throw refuse(`Set UNIKILN_TOKEN. Make a token at ${server}/account, or with \`unikiln admin token\`.`);
  if (!/^[\w-]+$/.test(token))
    throw refuse("UNIKILN_TOKEN holds more than a token. Paste it again, with no quotes.");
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

/** A commit that git knows gets its whole hash, so that one commit has one name. */
async function sourceOf({ options, ci }: Request): Promise<{ revision: Revision; lineage?: Lineage }> {
  const { commit = ci.revision.commit, branch = ci.revision.branch } = options;
  const known = commit === undefined ? undefined : await readCommit(commit);
  if (!commit || !known?.hash.startsWith(commit)) return { revision: { ...ci.revision, commit, branch } };
  return { revision: { ...ci.revision, commit: known.hash, branch }, lineage: await lineageOf(known) };
}

async function queueRun(
  client: Client,
  request: Request,
  token: string,
): Promise<{ run: Run; warnings: string[] }> {
  const { input, args, ci, signal } = request;
  // `--env` may hold secrets, so it goes to each boot and not into the image.
  const { env: secretEnv, ...options } = request.options;
  if (options.header) {
    throw new UnikilnError(
      "invalid_config",
      "A service would store that header. Make it a secret of the project, or if it is none, put it in a unikiln.yaml.",
    );
  }
  const uploader = new Uploader(client, signal);
  const sent = await sendInputs(uploader, toBuildRequest(input, args, options));
  const foreign = foreignOf(options);
  const { against, failOnRegression } = options;
  const build = {
    ...sent.build,
    name: options.name ?? sent.build.name,
    secretEnv,
    ...(await sourceOf(request)),
  };
  const chosen = {
    ...((against || failOnRegression) && { pairs: GATE_PAIRS }),
    ...sent.run,
    ...settingsOf(options),
  };
  const settings = { ...chosen, foreign: foreign && (await uploader.sendForeign(foreign)) };
  const base =
    against === undefined
      ? undefined
      : await patiently(
          () => findBase({ client, against, build, isNamed: options.name !== undefined, ci }),
          signal,
        );

  // A retry of a CI job gets the first try's run, so that nobody can retry their way to a verdict.
  const identity = [
    ci.job || randomUUID(),
    input,
    uploader.hashes,
    build.name,
    build.settings,
    build.revision,
    build.files?.map(({ path }) => path),
    chosen,
    against,
    Boolean(base?.build),
    // The service stores the key, which must not let anyone test a guess at a secret.
    ...(secretEnv ? [createHmac("sha256", token).update(JSON.stringify(secretEnv)).digest("hex")] : []),
  ];
  const idempotencyKey = createHash("sha256").update(JSON.stringify(identity)).digest("hex");
  const create = (): Promise<Run> =>
    client.createRun({ build, settings, base: base?.build?.id }, { idempotencyKey, signal });
  return { run: await patiently(create, signal), warnings: base?.warnings ?? [] };
}

/** Shows the log as it grows. An interrupt cancels the run. */
async function follow(client: Client, id: string, signal: AbortSignal): Promise<Run> {
  let awaySince: number | undefined;
  function onDisconnect(): void {
    if (awaySince === undefined) note("The service does not answer. Waiting for it.");
    awaySince ??= Date.now();
    if (Date.now() - awaySince < GIVE_UP_MS) return;
    throw new UnikilnError(
      "unavailable",
      "The service has not answered for ten minutes. Try again once it is back.",
    );
  }
  try {
    let state = "";
    for await (const { event, data } of client.watchRun(id, { signal, onDisconnect })) {
      awaySince = undefined;
      if (event === "log") note(`  ${data.text}`);
      else if (data.state === "queued" && state !== "queued") note("Waiting for a runner.");
      if (event === "state") state = data.state;
    }
  } finally {
    if (signal.aborted)
      await client.cancelRun(id, { signal: AbortSignal.timeout(5000) }).catch(() => undefined);
  }
  return patiently(() => client.getRun(id, { signal }), signal);
}

async function perform(request: Request): Promise<Outcome> {
  const { input, options, ci, signal } = request;
  const token = process.env.UNIKILN_TOKEN?.trim();
  if (!token && ci.isFork) {
    const reason = "This change comes from a fork, which gets no token, so nothing was measured.";
    return { name: options.name ?? input, gate: { status: "skipped", reason, warnings: [] } };
  }
  const client = await connect(request, token);
  const { run: queued, warnings } = await queueRun(client, request, String(token));
  const url = `${options.server}/runs/${queued.id}`;
  note(`The run is at ${url}`);
  const run = await follow(client, queued.id, signal);
  const outcome = { name: run.build.name, url, run };
  if (!run.result) {
    return {
      ...outcome,
      gate: { status: "failed", reason: run.error?.message ?? "The run was cancelled.", warnings },
    };
  }
  const result = await patiently(() => client.getResult(run.id, { signal }), signal);
  const gate = judge(run, result, options);
  return { ...outcome, result, gate: { ...gate, warnings: [...warnings, ...gate.warnings] } };
}

async function submit(input: string, args: string[], options: Options, signal: AbortSignal): Promise<void> {
  // Whatever is thrown from here on must not look like a regression.
  process.exitCode = EXIT.failed;
  const ci = await readCi(process.env);
  const outcome = await perform({ input, args, options, ci, signal }).catch((error: unknown): Outcome => {
    if (!(error instanceof UnikilnError) || signal.aborted) throw error;
    return { name: options.name ?? input, gate: { status: "failed", reason: error.message, warnings: [] } };
  });
  const { status } = outcome.gate;
  // The job's log always has the verdict in words. Standard output has only what was asked for.
  const hasWords = options.format === "text" && status !== "failed";
  if (!hasWords) note(FORMATS.text(outcome));
  if (hasWords || options.format !== "text") process.stdout.write(`${FORMATS[options.format](outcome)}\n`);
  if (options.github) {
    const subject = JSON.stringify([options.project, options.name ?? input, options.suite]);
    await reportToGitHub(process.env, outcome, subject, ci.revision.pullRequest);
  }
  process.exitCode = EXIT[status];
}

/** A CI sets a variable that it has no value for to nothing. */
const unlessEmpty =
  <Value>(parse: (text: string) => Value) =>
  (text: string): Value | "" =>
    text && parse(text);

export function register(program: Command): void {
  const { memoryMib, timeoutSeconds } = RunSettings.shape;
  const command = program
    .command("submit")
    .description("benchmark on a service, with the token in $UNIKILN_TOKEN, and gate CI on the verdict")
    .exitOverride(({ exitCode }) => process.exit(exitCode && EXIT.failed))
    .addOption(
      new Option("--server <url>", "the service's address")
        .env("UNIKILN_SERVER")
        .argParser(unlessEmpty(parseServer)),
    )
    .addOption(
      new Option("--project <name>", "created if need be")
        .env("UNIKILN_PROJECT")
        .argParser(unlessEmpty(parseBy(ProjectName))),
    )
    .option("--name <name>", "the program's name in the history (default: the input's)", parseBy(Name))
    .option("--commit <hash>", "(default: the CI's, or git's)", parseBy(Commit))
    .option("--branch <name>", "(default: the CI's, or git's)", parseBy(Name))
    .option(
      "--against <branch|commit>",
      "compare with the merge base's build, or its nearest ancestor's, in place of Linux",
      parseBy(Name),
    )
    .option("--fail-on-regression", "exit 1 if the headline metric is worse")
    .option("--fail-on-inconclusive", "exit 2 if it has no verdict")
    .option("--fail-on-missing-base", "exit 2 if --against finds no build")
    .addOption(
      new Option("--format <name>", "how to print the verdict").choices(Object.keys(FORMATS)).default("text"),
    )
    .addOption(new Option("--json", "the same as --format json").implies({ format: "json" }))
    .option("--github", "write the job's summary, and comment on the pull request");
  addSettingOptions(addBuildOptions(command))
    .option("--memory <mib>", "guest memory", parseBy(memoryMib, readNumber))
    .option(
      "--timeout <seconds>",
      "how long the program may take to end or to answer",
      parseBy(timeoutSeconds, readNumber),
    )
    .action((input: string, args: string[], options: Options) =>
      untilInterrupted((signal) =>
        submit(input, args, { ...options, project: options.project || undefined }, signal),
      ),
    );
}
