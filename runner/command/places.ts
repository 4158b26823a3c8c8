/** Where a user's load command runs. Either way it is in the guest's network namespace, which has no way out. */
import { split } from "shlex";
import { UnikilnError } from "../../core/errors.ts";
import { FIRST_EXTRA_FD, type Finished, runChecked } from "../../host/child.ts";
import { environment, rawEnvironment } from "../../host/environment.ts";
import { loadPath } from "../../host/paths.ts";
import { confine, descriptorPath, SANDBOX_ENV, shareFile, sharePart } from "../../host/sandbox.ts";
import { measureSandbox } from "../../host/sandbox-usage.ts";
import { requireBuilt, requireTool } from "../../host/tools.ts";
import { childrenOf } from "../../host/usage.ts";
import { runGenerator, type Usage } from "../guest/generator.ts";
import type { Guest } from "../guest/guest.ts";
import { type Image, withImage } from "../image.ts";
import { MIB } from "../machine.ts";

export interface LoadCall {
  /** For a shell. */
  script: string;
  /** They tell it where the server is. */
  variables: Record<string, string>;
  cpus: number[];
  timeoutMs: number;
}

export type LoadPlace = (guest: Guest, call: LoadCall) => Promise<Finished & { usage: Usage }>;

/** For a command of whoever runs this process: it has their files, working folder and variables. */
export const onThisMachine: LoadPlace = (guest, { script, variables, cpus, timeoutMs }) =>
  runGenerator(guest, ["/bin/sh", "-c", script], cpus, {
    env: { ...rawEnvironment, ...variables },
    timeoutMs,
  });

const ROOT = "/dev/shm/root";
const [LAUNCHER_FD, FILES_FD] = [FIRST_EXTRA_FD, FIRST_EXTRA_FD + 1];
const WATCH_MS = 200;

// Arguments: fsck.erofs and unshare. The capabilities kept are those of the new user namespace.
const UNPACK = `
"$1" --extract=${ROOT} --preserve-perms ${descriptorPath(FILES_FD)} </dev/null >&2
ulimit -n "$(ulimit -Hn)"
exec "$2" --user --map-current-user --keep-caps --mount --uts --pid --fork ${descriptorPath(LAUNCHER_FD)} sandbox`;

// The guest's companions are in this namespace too. The guest reaches them through its own interface, and anything else
// only through loopback. That stays up just for a program that is itself on it, which the operator must have allowed.
// The rules make such a connection fail at once, where it would otherwise wait for minutes. Arguments: ip, the guest.
const CLOSE_LOOPBACK = `
[ -n "$("$0" -oneline address show dev lo up)" ] && [ -z "$("$0" -oneline address show dev lo to "$1")" ] || exit 0
"$0" -batch - <<END
link set lo down
rule add preference 30 lookup local
rule add preference 10 to $1 goto 30
rule add preference 20 iif lo prohibit
rule delete preference 0
END`;

/** For an image with no shell. It has no words if the command asks for more than those and our own variables. */
function wordsOf({ script, variables }: LoadCall): string[] {
  const filled = script.replace(
    /\$(\w+)|\$\{(\w+)\}/g,
    (whole, bare, braced) => variables[bare ?? braced] ?? whole,
  );
  const unquoted = filled.replace(/'[^']*'|"[^"$`]*"/g, "");
  return /[|&;<>()$`'"\\\n]/.test(unquoted) ? [] : split(filled);
}

/** `pid` is a process that shares the sandbox's mounts, and stays outside its root. */
function overLimit(pid: number): UnikilnError | undefined {
  const { UNIKILN_BUILD_MEMORY: memoryMib, UNIKILN_BUILD_PROCESSES: processes } = environment;
  const { threads, memoryBytes } = measureSandbox(`/proc/${pid}/root${ROOT}`, memoryMib * MIB);
  const stopped = (excess: string, variable: string): UnikilnError =>
    new UnikilnError(
      "build_limit",
      `The load command was stopped: it ${excess}. Use less, or have ${variable} raised.`,
    );
  if (threads >= processes)
    return stopped(`reached ${processes} processes and threads`, "UNIKILN_BUILD_PROCESSES");
  if (memoryBytes > memoryMib * MIB)
    return stopped(`used over ${memoryMib} MiB of memory`, "UNIKILN_BUILD_MEMORY");
  return undefined;
}

/**
 * For someone else's command. Like a Dockerfile's RUN step, it sees only a copy of an image's files and its own processes,
 * is no user of this machine, and has limits on memory and processes. It reaches only the guest.
 */
export function withSandboxOf<T>(imagePath: string, work: (place: LoadPlace) => Promise<T>): Promise<T> {
  return withImage(imagePath, async (image) => {
    const launcher = await shareFile(requireBuilt(loadPath, "The load generator"));
    const files = await sharePart(image.file, image.root);
    try {
      return await work((guest, call) => runConfined(guest, call, image, [launcher.fd, files.fd]));
    } finally {
      await Promise.all([launcher.close(), files.close()]);
    }
  });
}

async function runConfined(
  guest: Guest,
  call: LoadCall,
  { manifest }: Image,
  extra: number[],
): ReturnType<LoadPlace> {
  await runChecked(
    guest.namespace.enter(["/bin/sh", "-c", CLOSE_LOOPBACK, requireTool("ip"), guest.address]),
  );
  const sandbox = {
    root: ROOT,
    // A bare program is put in /app, and its command may well start with "./".
    workdir: manifest.workdir === "/" && manifest.program.startsWith("/app/") ? "/app" : manifest.workdir,
    env: Object.entries({ ...manifest.env, ...call.variables }).map((variable) => variable.join("=")),
    script: call.script,
    words: wordsOf(call),
    // The margin lets the watch see the limit reached, before a failed fork ends the command with a vaguer message.
    processes: 2 * environment.UNIKILN_BUILD_PROCESSES,
  };
  const unpack = ["/bin/sh", "-ec", UNPACK, "sh", requireTool("fsck.erofs"), requireTool("unshare")];
  let excess: UnikilnError | undefined;
  const finished = await runGenerator(
    guest,
    confine(unpack, { devices: [], keep: "", ordinary: true }),
    call.cpus,
    {
      input: JSON.stringify(sandbox),
      env: SANDBOX_ENV,
      extra,
      timeoutMs: call.timeoutMs,
      onStart(child) {
        const watch = setInterval(() => {
          excess ??= childrenOf(child.pid).map(overLimit).find(Boolean);
          if (excess) void child.kill();
        }, WATCH_MS);
        void child.exited.then(() => clearInterval(watch));
      },
    },
  );
  if (excess) throw excess;
  return finished;
}
