// The `unikiln` command. A command throws to fail, or sets `process.exitCode`; only this file prints errors.

import { Command } from "commander";
import { note } from "../client/terminal.ts";
import type { Role } from "../core/environment/variables.ts";
import { UnikilnError } from "../core/errors.ts";
import { escapeTerminal } from "../core/escape.ts";
import { checkEnvironment, environment } from "../host/environment.ts";
import { packageVersion } from "../host/paths.ts";
import { refuseRepeatedFlags } from "./single-values.ts";

/** Loaded on demand, so that `build` does not wait for the service's libraries. */
const COMMANDS: Record<string, () => Promise<{ register(program: Command): void }>> = {
  up: () => import("./up.ts"),
  doctor: () => import("./doctor.ts"),
  build: () => import("./build.ts"),
  run: () => import("./run.ts"),
  bench: () => import("./bench.ts"),
  export: () => import("./export.ts"),
  observe: () => import("./observe.ts"),
  schema: () => import("./schema.ts"),
  submit: () => import("./submit.ts"),
  results: () => import("./results.ts"),
  prune: () => import("./prune.ts"),
  admin: () => import("./admin.ts"),
  api: () => import("./api.ts"),
  web: () => import("./web.ts"),
  builder: async () => (await import("./worker.ts")).commandOf("builder"),
  runner: async () => (await import("./worker.ts")).commandOf("runner"),
};

/** Whose variables each command checks before it acts. `doctor` reports mistakes in them with its other findings. */
const ROLES: Record<string, Role[]> = {
  up: ["api", "builder", "runner"],
  build: ["builder", "runner"],
  run: ["builder", "runner"],
  bench: ["builder", "runner"],
  observe: ["runner"],
  submit: ["submit"],
  admin: ["api"],
  api: ["api"],
  builder: ["worker", "builder", "runner"],
  runner: ["worker", "runner"],
};

function report(error: unknown): void {
  if (error instanceof UnikilnError) {
    if (error.console) note(`The guest's console:\n${error.console.trimEnd()}\n`);
    note(`unikiln: ${error.message}`);
  } else {
    note(`unikiln: unexpected error: ${error instanceof Error ? error.message : String(error)}`);
    if (!environment.UNIKILN_DEBUG) note("Set UNIKILN_DEBUG=1 to see where it arose.");
  }
  if (environment.UNIKILN_DEBUG) console.error(error);
}

// A reader that has gone, as `head` does, is no failure. Output that is lost otherwise is one.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code === "EPIPE") return;
  note(`unikiln: Cannot write the output: ${error.message}.`);
  process.exitCode = 1;
});

const program = new Command("unikiln")
  .description("Builds unikernels from Linux programs and benchmarks them against Linux.")
  .version(packageVersion)
  .configureOutput({
    outputError: (text, write) => write(escapeTerminal(text.replace(/^error:/, "unikiln:"))),
  });

try {
  const entries = Object.entries(COMMANDS);
  const named = entries.filter(([name]) => name === process.argv[2]);
  for (const [, load] of named.length > 0 ? named : entries) (await load()).register(program);
  refuseRepeatedFlags(program);
  program.hook("preAction", () => checkEnvironment(...(ROLES[process.argv[2] ?? ""] ?? [])));
  await program.parseAsync();
} catch (error) {
  report(error);
  process.exitCode ||= 1;
}
