/** slirp4netns: a way out of a network namespace that needs no privilege. It carries only IPv4. */
import { type Child, drain, firstOutput, startChild } from "./child.ts";
import { isRoot } from "./sandbox.ts";
import { requireTool } from "./tools.ts";

const START_TIMEOUT_MS = 30_000;

/** Adds `device` to the namespace of the process `pid`, with a default route. Rejects with what slirp4netns said. */
export async function startSlirp(pid: number, device: string, more: string[]): Promise<Child> {
  const flags = ["--configure", "--enable-seccomp", "--ready-fd=4", ...(isRoot ? ["--enable-sandbox"] : [])];
  const slirp = [requireTool("slirp4netns"), ...flags, ...more, `${pid}`, device];
  const child = startChild(["/bin/sh", "-c", 'exec "$@" 4>&1 >/dev/null', "sh", ...slirp], { env: {} });
  const errors = drain(child.stderr, 4096);
  if (await firstOutput(child, START_TIMEOUT_MS)) return child;
  throw new Error((await errors).trim());
}
