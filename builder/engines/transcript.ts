// An engine's output: passed to the log without the secrets in it, and kept to explain a failure.

import type { Readable } from "node:stream";
import { UnikilnError } from "../../core/errors.ts";
import type { EngineJob } from "./engine.ts";
import { findMissingSyntax, instructionsOf } from "./syntax.ts";

const MAX_LINE_LENGTH = 4000;
const MAX_LOGGED_LINES = 20_000;
const KEPT_LINES = 12;
const MIN_SECRET_LENGTH = 4;

const REMEDIES: [RegExp, string][] = [
  [
    /unauthorized|authentication required|access (to the resource is )?denied|no basic auth|invalid username/i,
    "Check the image's name, and give credentials if its registry is private.",
  ],
  [/manifest unknown|name unknown|manifest for .* not found/i, "Check the image's name and tag."],
  [
    /pinging container registry|no such host|dial tcp/i,
    "Check the image's name, and that this machine can reach its registry.",
  ],
  [
    /checking on sources|COPY failed|ADD failed|failed to (calculate|compute) c/i,
    "Check that the file is in the context, and not in .dockerignore. A Dockerfile that copies files must come with them, in a folder or an archive.",
  ],
  [/secret required|secret .* not found/i, "Give the build that secret."],
  [
    /target .* (not found|could not be found)|failed to reach build target/i,
    'Set "target" to a name that follows AS in the Dockerfile.',
  ],
];

export class Transcript {
  private readonly job: EngineJob;
  private readonly secrets: string[];
  private readonly tail: string[] = [];
  private lines = 0;
  /** The Dockerfile's line that the engine last said it was on. */
  private line: number | undefined;

  constructor(job: EngineJob) {
    this.job = job;
    const passwords = Object.values(job.registries).map((login) => login.replace(/^[^:]*:/, ""));
    this.secrets = [...Object.values(job.secrets), ...passwords]
      .flatMap((secret) => secret.toString().split(/[\r\n]/))
      .map((line) => line.trim())
      .filter((line) => line.length >= MIN_SECRET_LENGTH)
      .sort((a, b) => b.length - a.length);
  }

  /** Never rejects: how the engine ended tells the story. */
  async read(stream: Readable): Promise<void> {
    let held = "";
    stream.setEncoding("utf8").on("data", (text: string) => {
      const lines = (held + text).split(/[\r\n]+/);
      held = (lines.pop() ?? "").slice(0, 16 * MAX_LINE_LENGTH);
      for (const line of lines) this.add(line);
    });
    await new Promise((resolve) => stream.once("close", resolve));
    this.add(held);
  }

  /** `refused` lists the closed addresses that the build tried. */
  failure(engine: string, refused: string[] = []): UnikilnError {
    const { source } = this.job;
    const said = this.tail.join("\n");
    const lacking = "dockerfile" in source && findMissingSyntax(source, engine, said);
    if (lacking) return lacking;
    const cause = (this.tail.findLast((line) => /^error\b/i.test(line)) ?? this.tail.at(-1) ?? "").replace(
      /^error:? */i,
      "",
    );
    const where =
      "reference" in source
        ? `Pulling ${source.reference}`
        : this.line
          ? `Line ${this.line} of ${source.label}`
          : source.label;
    const remedy =
      refused.length > 0
        ? `It tried to reach ${refused.join(", ")}, but private addresses are closed to builds. The operator can open them with UNIKILN_BUILD_ALLOW=${refused.join(",")}.`
        : (REMEDIES.find(([pattern]) => pattern.test(cause))?.[1] ?? "The build's log has its output.");
    return new UnikilnError(
      "build_failed",
      `${where} failed: ${cause.slice(0, 600).replace(/\.$/, "")}. ${remedy}`,
    );
  }

  private add(raw: string): void {
    const text = this.secrets
      .reduce((line, secret) => line.replaceAll(secret, "***"), raw)
      .slice(0, MAX_LINE_LENGTH);
    if (text.trim() === "") return;
    if (this.tail.push(text) > KEPT_LINES) this.tail.shift();
    if (++this.lines > MAX_LOGGED_LINES) {
      if (this.lines === MAX_LOGGED_LINES + 1) this.job.workspace.log("The rest of the output is left out.");
      return;
    }
    this.job.workspace.log(text);
    this.noteStep(text);
  }

  /** buildah counts steps from each stage's FROM, and Docker's classic builder from the top. */
  private noteStep(text: string): void {
    const { source } = this.job;
    const [, stage = "1", word, step] = /^(?:\[(\d+)\/\d+\] )?(STEP|Step) (\d+)\//.exec(text) ?? [];
    if (!step || !("dockerfile" in source)) return;
    const all = instructionsOf(source.dockerfile);
    const starts = all.flatMap((each, index) => (/^FROM\b/i.test(each.text) ? [index] : []));
    const first = word === "STEP" ? starts[Number(stage) - 1] : 0;
    this.line = all[(first ?? Number.NaN) + Number(step) - 1]?.line;
  }
}
