// An engine's output: passed to the log without the secrets in it, and kept to explain a failure.

import type { Readable } from "node:stream";
import type { EngineJob } from "./engine.ts";

const MAX_LINE_LENGTH = 4000;
const MAX_LOGGED_LINES = 20_000;
const KEPT_LINES = 40;
const MIN_SECRET_LENGTH = 4;

export class Transcript {
  /** The last lines, oldest first. */
  readonly tail: string[] = [];
  private readonly log: (line: string) => void;
  private readonly secrets: string[];
  private lines = 0;

  constructor(job: EngineJob, log: (line: string) => void = job.workspace.log) {
    this.log = log;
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

  mask(text: string): string {
    return this.secrets.reduce((masked, secret) => masked.replaceAll(secret, "***"), text);
  }

  private add(raw: string): void {
    const text = this.mask(raw).slice(0, MAX_LINE_LENGTH);
    if (text.trim() === "") return;
    if (this.tail.push(text) > KEPT_LINES) this.tail.shift();
    if (++this.lines <= MAX_LOGGED_LINES) this.log(text);
    else if (this.lines === MAX_LOGGED_LINES + 1) this.log("The rest of the output is left out.");
  }
}
