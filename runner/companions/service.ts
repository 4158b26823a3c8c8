/** A server that runs beside a guest, in its namespace and confined like its hypervisor. */
import { createInterface } from "node:readline";
import { UnikilnError } from "../../core/errors.ts";
import { type Command, startChild } from "../../host/child.ts";
import { pinned } from "../../host/cpus.ts";
import type { Namespace } from "../../host/namespace.ts";
import { confine, SANDBOX_ENV } from "../../host/sandbox.ts";
import { Tail } from "../../host/tail.ts";

export interface Service {
  name: string;
  command: Command;
  /** The file that must stay visible in its sandbox. Only a script of the runner's own has none, and no sandbox. */
  program?: string;
  /** What it prints once it serves. */
  ready: RegExp;
  /** Descriptors to give it. */
  extra?: number[];
  /** Is told each line of its standard error. */
  onLine?(line: string): void;
}

export interface Closable {
  close(): Promise<unknown>;
}

const START_TIMEOUT_MS = 60_000;

/** The command that runs `command` as an ordinary user, with an empty /dev/shm to write in. */
export function sandboxed(namespace: Namespace, command: Command, program: string): Command {
  return namespace.enter(confine(command, { devices: [], keep: program, ordinary: true }));
}

export async function startService(
  { name, command, program, ready, extra, onLine }: Service,
  namespace: Namespace,
  { cpus, signal }: { cpus?: number[]; signal?: AbortSignal },
): Promise<Closable & { pid: number }> {
  const options = { env: SANDBOX_ENV, extra, signal };
  const child = startChild(
    pinned(program ? sandboxed(namespace, command, program) : namespace.enter(command), cpus),
    options,
  );
  if (onLine)
    createInterface({ input: child.stderr })
      .on("line", onLine)
      .on("error", () => {});
  const said = new Tail(4096);
  const timer = setTimeout(() => child.kill(), START_TIMEOUT_MS);
  const isReady = await new Promise<boolean>((resolve) => {
    const hear = (chunk: Buffer): void => {
      said.push(chunk);
      if (!ready.test(said.bytes().toString())) return;
      for (const stream of [child.stdout, child.stderr]) stream.off("data", hear).resume();
      resolve(true);
    };
    for (const stream of [child.stdout, child.stderr]) stream.on("data", hear);
    child.stderr.on("close", () => resolve(false));
  });
  clearTimeout(timer);
  if (isReady) return { pid: child.pid, close: () => child.kill() };
  await child.kill();
  if (signal?.aborted) throw new UnikilnError("cancelled", "The run was cancelled.");
  throw new UnikilnError(
    "missing_tool",
    `${name} did not start (${said.bytes().toString().trim()}). Run \`unikiln doctor\`.`,
  );
}
