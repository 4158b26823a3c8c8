/**
 * `unikiln cp`: files into and out of a named guest. The agent packs at one end and unpacks at the other, so the image
 * needs no tools, and the same rules hold both ways.
 */
import { posix } from "node:path";
import { PassThrough } from "node:stream";
import type { Command } from "commander";
import { note } from "../client/terminal.ts";
import { invalidConfig } from "../core/errors.ts";
import { drain, startChild } from "../host/child.ts";
import { agentFile } from "../runner/channel/agent.ts";
import { Job } from "../runner/channel/job.ts";
import { lineInto } from "../runner/named/control.ts";
import { NamedGuest } from "../runner/named/store.ts";

/** Each end of a copy. It has succeeded if its status is 0. */
interface End {
  status: number | null;
  said: string;
}

const MAX_MESSAGE_BYTES = 1 << 16;
/** In a guest, the agent starts each command. So this is the agent. */
const GUEST_AGENT = "/proc/self/exe";
const CUT_SHORT = /cut short|Broken pipe|unexpected EOF|failed to (read|fill)/;

/** As in Docker, a local path with a colon must start with `.` or `/`, and one in a guest starts at its root. */
function inGuest(text: string): { name: string; path: string } | undefined {
  const [, name, path = ""] = /^([^./:][^/:]*):(.*)$/s.exec(text) ?? [];
  return name === undefined ? undefined : { name, path: path.startsWith("/") ? path : `/${path}` };
}

/** `.` stands for what a folder holds. */
function nameOf(source: string): string {
  const name = posix.basename(source);
  return name === "" || name === ".." ? "." : name;
}

async function cp(source: string, destination: string, { followLink }: { followLink?: true }): Promise<void> {
  const [from, to] = [inGuest(source), inGuest(destination)];
  const place = from ?? to;
  if (!place || (from && to))
    throw invalidConfig("One side of a copy must be NAME:PATH, and the other a local path.");
  const line = await lineInto(NamedGuest.open(place.name));
  const sourcePath = from?.path ?? source;
  const pack = ["pack", sourcePath, ...(followLink ? ["--follow-link"] : [])];
  const unpack = ["unpack", to?.path ?? destination, nameOf(sourcePath)];

  const local = startChild([agentFile(), ...(from ? unpack : pack)], { stdin: "pipe" });
  const stderr = new PassThrough();
  const request = {
    args: [GUEST_AGENT, ...(from ? pack : [...unpack, "--give-to-program"])],
    user: "0:0",
    workdir: "/",
  };
  const job = new Job(line, request, { stdout: local.stdin, stderr });
  local.stdout.pipe(job.input);
  const [guestSaid, localSaid] = [stderr, local.stderr].map((stream) => drain(stream, MAX_MESSAGE_BYTES));

  const guestEnd = job.ended.then(async ({ status, error }): Promise<End> => {
    stderr.end();
    local.stdin.end();
    if (to) local.stdout.destroy();
    return { status, said: error ?? (await guestSaid) ?? "" };
  });
  const localEnd = local.exited.then(async ({ exitCode }): Promise<End> => {
    if (from && exitCode !== 0) job.close();
    return { status: exitCode, said: (await localSaid) ?? "" };
  });
  const [there, here] = await Promise.all([guestEnd, localEnd]);
  const ends = [here, { ...there, said: there.said && `${place.name}: ${there.said}` }];
  const failed = ends.filter(({ status }) => status !== 0);
  // When one end fails, the other can say only that the stream broke.
  const cause = failed.find(({ said }) => said && !CUT_SHORT.test(said)) ?? failed[0];
  if (cause) throw invalidConfig(cause.said.trim() || "The copy was cut short.");
  for (const { said } of ends) if (said) note(`unikiln: ${said.trim()}`);
}

export function register(program: Command): void {
  program
    .command("cp")
    .description("copy a file or a folder into a named guest that runs, or out of it")
    .argument("<source>", "a local path, or NAME:PATH; FOLDER/. stands for what the folder holds")
    .argument("<destination>", "NAME:PATH, or a local path")
    .option("-L, --follow-link", "if the source is a symbolic link, copy what it leads to")
    .action(cp);
}
