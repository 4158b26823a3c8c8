/** `unikiln submit`. The work is in client/submit. This file and all that it imports are also bundled as one. */
import { type Command, Option } from "commander";
import { environment, rawEnvironment } from "../client/environment.ts";
import { conclude } from "../client/gate/conclude.ts";
import { EXIT } from "../client/gate/judge.ts";
import { readCi } from "../client/submit/ci.ts";
import { reportToGitHub } from "../client/submit/github.ts";
import { submit } from "../client/submit/index.ts";
import { type SubmitRequest, subjectOf } from "../client/submit/request.ts";
import { Commit, Name, ProjectName } from "../core/api.ts";
import { UnikilnError } from "../core/errors.ts";
import { addSettingOptions, foreignOf, type SettingOptions, settingsOf } from "./bench-options.ts";
import { addBuildOptions, type BuildOptions, toBuildRequest } from "./build-options.ts";
import { addGateOptions, type GateOptions, keepExitOneForRegressions } from "./gate-options.ts";
import { addMachineOptions, parseBy, untilInterrupted } from "./run-options.ts";
import { parseServer } from "./server-option.ts";

interface Options extends BuildOptions, SettingOptions, GateOptions {
  server?: string;
  project?: string;
  name?: string;
  commit?: string;
  branch?: string;
  github?: boolean;
}

function requestOf(input: string, args: string[], { env, ...options }: Options): SubmitRequest {
  if (options.header) {
    throw new UnikilnError(
      "invalid_config",
      "A service would store that header. Make it a secret of the project, or if it is none, put it in a unikiln.yaml.",
    );
  }
  if (options.secret)
    throw new UnikilnError("invalid_config", "A service takes no --secret. Make it a secret of the project.");
  const { server, project, name, commit, branch } = options;
  return {
    server,
    token: environment.UNIKILN_TOKEN,
    project: project || undefined,
    input,
    name,
    commit,
    branch,
    build: toBuildRequest(input, args, options),
    secretEnv: env,
    settings: settingsOf(options),
    foreign: foreignOf(options),
    loadFrom: options.loadFrom,
    policy: options,
  };
}

async function run(request: SubmitRequest, options: Options, signal: AbortSignal): Promise<void> {
  const ci = await readCi(rawEnvironment);
  const outcome = await submit(request, ci, signal);
  await conclude(outcome, options);
  if (options.github)
    await reportToGitHub(rawEnvironment, outcome, subjectOf(request), ci.revision.pullRequest);
  process.exitCode = EXIT[outcome.gate.status];
}

/** A CI sets a variable that it has no value for to nothing. */
const unlessEmpty =
  <Value>(parse: (text: string) => Value) =>
  (text: string): Value | "" =>
    text && parse(text);

export function register(program: Command): void {
  const command = program
    .command("submit")
    .description("benchmark on a service, with the token in $UNIKILN_TOKEN, and gate CI on the verdict")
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
    .option("--fail-on-missing-base", "exit 2 if --against finds no build")
    .option("--github", "write the job's summary, and comment on the pull request");
  keepExitOneForRegressions(command);
  addSettingOptions(addBuildOptions(addGateOptions(command)));
  addMachineOptions(command, "how long the program may take to end or to answer (default: 30)").action(
    (input: string, args: string[], options: Options) =>
      untilInterrupted((signal) => run(requestOf(input, args, options), options, signal)),
  );
}
