/** What `submit` is asked to do. */
import { createHmac } from "node:crypto";
import { relative } from "node:path";
import type { RunOverrides } from "../../core/api.ts";
import type { Environment, Foreign } from "../../core/config.ts";
import type { Policy } from "../gate/judge.ts";
import type { InputRequest } from "./inputs.ts";

export interface SubmitRequest {
  server?: string;
  token?: string;
  project?: string;
  /** The input as it was typed. */
  input: string;
  /** The program's name in the history. By default, the input's. */
  name?: string;
  /** By default these are the CI's, or git's. */
  commit?: string;
  branch?: string;
  build: InputRequest;
  /** Given to each boot, and kept out of the image. */
  secretEnv?: Environment;
  /** Each overrides what the input says. */
  settings: RunOverrides;
  /** Its files are paths on this machine. */
  foreign?: Foreign;
  /** The input among whose files `settings.load` runs, as it was typed. */
  loadFrom?: string;
  policy: Policy;
}

/** Tells sets of secret variables apart, and lets nobody without the token test a guess at one. */
export function secretsDigest({ token = "", secretEnv }: SubmitRequest): string | undefined {
  return secretEnv && createHmac("sha256", token).update(JSON.stringify(secretEnv)).digest("hex");
}

/** What is measured, in a form that is the same for each push: the program, how it is built, and its load. */
export function subjectOf(request: SubmitRequest): string {
  const { project, name, input, build, policy } = request;
  const settings = { ...request.settings, pairs: undefined, threshold: undefined, profile: undefined };
  const program = name ?? relative(".", input);
  return JSON.stringify([
    project,
    program,
    build.configPath,
    build.settings,
    secretsDigest(request),
    settings,
    policy.against !== undefined,
  ]);
}
