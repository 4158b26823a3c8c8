// The `unikiln` command, and its table of subcommands.

import type { Command } from "commander";
import type { Role } from "../core/environment/variables.ts";
import { checkEnvironment } from "../host/environment.ts";
import { packageVersion } from "../host/paths.ts";
import { runProgram } from "./program.ts";

/** Loaded on demand, so that `build` does not wait for the service's libraries. */
const COMMANDS: Record<string, () => Promise<{ register(program: Command): void }>> = {
  up: () => import("./up.ts"),
  doctor: () => import("./doctor.ts"),
  build: () => import("./build.ts"),
  run: () => import("./run.ts"),
  snapshot: () => import("./snapshot.ts"),
  ps: () => import("./ps.ts"),
  logs: () => import("./logs.ts"),
  stop: async () => (await import("./lifecycle.ts")).commandOf("stop"),
  start: async () => (await import("./lifecycle.ts")).commandOf("start"),
  restart: async () => (await import("./lifecycle.ts")).commandOf("restart"),
  rm: async () => (await import("./lifecycle.ts")).commandOf("rm"),
  exec: () => import("./exec.ts"),
  cp: () => import("./cp.ts"),
  volume: () => import("./volume.ts"),
  bench: () => import("./bench.ts"),
  export: () => import("./export.ts"),
  inspect: () => import("./inspect.ts"),
  push: async () => ({ register: (await import("./registry.ts")).registerPush }),
  pull: async () => ({ register: (await import("./registry.ts")).registerPull }),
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
  completion: async () => (await import("./completion.ts")).commandOf(addCommands),
};

/** Whose variables each command checks before it acts. `doctor` reports mistakes in them with its other findings. */
const ROLES: Record<string, Role[]> = {
  up: ["api", "builder", "runner"],
  build: ["builder", "runner"],
  run: ["builder", "runner"],
  start: ["runner"],
  restart: ["runner"],
  bench: ["builder", "runner"],
  snapshot: ["runner"],
  observe: ["runner"],
  submit: ["submit"],
  admin: ["api"],
  api: ["api"],
  builder: ["worker", "builder", "runner"],
  runner: ["worker", "runner"],
};

/** Adds the command that is `wanted`, or all of them if there is none of that name. */
async function addCommands(program: Command, wanted: string | undefined): Promise<void> {
  const entries = Object.entries(COMMANDS);
  const named = entries.filter(([name]) => name === wanted);
  for (const [, load] of named.length > 0 ? named : entries) (await load()).register(program);
}

await runProgram(packageVersion, process.argv.slice(2), async (program) => {
  await addCommands(program, process.argv[2]);
  program.hook("preAction", () => checkEnvironment(...(ROLES[process.argv[2] ?? ""] ?? [])));
});
