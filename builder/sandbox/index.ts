/**
 * Where an engine runs: namespaces of every kind, a root that holds only the machine's programs and one folder
 * (/work), and a filtered way out. The engine is inside, not just its RUN steps, so that neither FROM, ADD nor a
 * fault in the engine reaches further than they do.
 */

import { statfsSync } from "node:fs";
import { chown } from "node:fs/promises";
import { dirname } from "node:path";
import { UnikilnError } from "../../core/errors.ts";
import {
  type Child,
  type ChildOptions,
  type Command,
  drain,
  firstOutput,
  runChecked,
  runChild,
  startChild,
} from "../../host/child.ts";
import { isRoot } from "../../host/sandbox.ts";
import { measureSandbox } from "../../host/sandbox-usage.ts";
import { requireTool } from "../../host/tools.ts";
import { userNamespaceRemedy } from "../../host/user-namespaces.ts";
import { firewallRules, isLoopback, RESOLVER, refusedIn, UPLINK } from "./firewall.ts";
import { type Limits, overLimit } from "./limits.ts";
import { mapUsers, SANDBOX_ROOT_ID } from "./users.ts";

const MIB = 2 ** 20;
const START_TIMEOUT_MS = 60_000;
const WATCH_MS = 200;
const PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

// Starts in the sandbox's folder. Arguments: the prefix under which runc is installed, then the command.
const ENTER = `
set -e
new=/dev/shm
mount -n -t tmpfs -o mode=755,size=64m none $new
mkdir -p $new/work $new/proc $new/sys $new/dev/pts $new/dev/shm $new/etc $new/run $new/tmp $new/var $new/old
mount -nc --bind . $new/work
for path in /usr /bin /sbin /lib /lib64 /etc/alternatives /etc/ssl/certs /etc/pki /etc/containers/certs.d "$1/bin" "$1/lib"; do
  if [ -e "$new$path" ]; then :
  elif [ -L "$path" ]; then mkdir -p "$new\${path%/*}"; cp -P "$path" "$new$path"
  elif [ -d "$path" ]; then mkdir -p "$new$path"; mount -n --rbind -o ro "$path" "$new$path"; fi
done
shift
for name in null zero full random urandom tty; do : >$new/dev/$name; mount -n --bind /dev/$name $new/dev/$name; done
mount -n -t proc proc $new/proc
mount -n -t sysfs -o ro sysfs $new/sys
mount -n -t cgroup2 -o ro cgroup2 $new/sys/fs/cgroup
cd $new
ln -s /proc/self/fd dev/fd; ln -s fd/1 dev/stdout; ln -s /tmp var/tmp
echo nameserver ${RESOLVER} >etc/resolv.conf; echo 127.0.0.1 localhost >etc/hosts
echo root:x:0:0::/tmp:/bin/sh >etc/passwd; echo root:x:0: >etc/group
pivot_root . old; umount -nl /old; cd /work; : >/.sandbox
echo 1000 >/proc/self/oom_score_adj
"$@"`;

function unavailable(what: string, cause: string): UnikilnError {
  return new UnikilnError(
    "missing_tool",
    `Dockerfiles are refused, since ${what} cannot be made here (${cause.trim().slice(-300)}). ${userNamespaceRemedy()}`,
  );
}

export class Sandbox {
  /** Aborts, with the error as its reason, when a limit is passed or the build is cancelled. */
  readonly signal: AbortSignal;
  private readonly stop = new AbortController();
  private readonly folder: string;
  private readonly limits: Limits;
  private readonly programs: string;
  private readonly holder: Child;
  private uplink: Child | undefined;
  /** What the sandbox could still write at the last count, and the most that the disk has had free since. */
  private diskLeft = 0;
  private mostFree = 0;

  private constructor(folder: string, limits: Limits, signal: AbortSignal) {
    this.folder = folder;
    this.limits = limits;
    this.programs = dirname(dirname(requireTool("runc")));
    this.signal = AbortSignal.any([signal, this.stop.signal]);
    const hold = [requireTool("unshare"), "--user", "--net", "/bin/sh", "-c", "echo; read -r _"];
    this.holder = startChild(hold, { stdin: "pipe", env: {} });
  }

  static async create(folder: string, limits: Limits, signal: AbortSignal): Promise<Sandbox> {
    const sandbox = new Sandbox(folder, limits, signal);
    try {
      const errors = drain(sandbox.holder.stderr);
      if (!(await firstOutput(sandbox.holder, START_TIMEOUT_MS)))
        throw unavailable("a user namespace", await errors);
      await mapUsers(sandbox.holder.pid).catch((error) => {
        throw error.code === "missing_tool" ? error : unavailable("a range of user ids", error.message);
      });
      if (isRoot) await chown(folder, SANDBOX_ROOT_ID, SANDBOX_ROOT_ID);
      await sandbox.connect();
      return sandbox;
    } catch (error) {
      await sandbox.close();
      throw error;
    }
  }

  /** Starts `command` in /work, under the limits. Its /run is private, and in memory. */
  start(command: Command, options: Pick<ChildOptions, "stdin" | "stdout" | "extra" | "env"> = {}): Child {
    const { processes, diskMib } = this.limits;
    // The margin lets the watch see the limit reached, before a failed fork ends the step with a vaguer message.
    const rlimits = [`--nproc=${2 * processes}`, `--fsize=${2 * diskMib * MIB}`, "--core=0"];
    const child = startChild(this.enclose([requireTool("prlimit"), ...rlimits, ...command]), {
      ...options,
      cwd: this.folder,
      env: this.environment(options.env),
      signal: this.signal,
    });
    void this.watch(child);
    return child;
  }

  /** Runs a short script of our own inside, with no limits, and returns its output. */
  async shell(script: string): Promise<string> {
    const finished = await runChild(this.enclose(["sh", "-ec", script]), {
      cwd: this.folder,
      env: this.environment(),
    });
    if (finished.exitCode !== 0) throw unavailable("the build's sandbox", finished.stderr);
    return finished.stdout;
  }

  async diskBytes(): Promise<number> {
    return 1024 * Number.parseInt(await this.shell("du -skx /work 2>/dev/null || :"), 10);
  }

  /** The first few closed addresses that the build tried to reach. */
  async refused(): Promise<string[]> {
    return refusedIn(
      (await runChild(this.enter([requireTool("nft"), "-n", "list set ip build refused"]))).stdout,
    );
  }

  async close(): Promise<void> {
    await Promise.all([this.holder.kill(), this.uplink?.kill()]);
  }

  private environment(more?: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
    return { PATH: `${this.programs}/bin:${PATH}`, HOME: "/run", ...more };
  }

  private enter(command: Command): Command {
    const identity = isRoot ? [] : ["--preserve-credentials"];
    return [
      requireTool("nsenter"),
      `--target=${this.holder.pid}`,
      "--user",
      "--net",
      ...identity,
      "--",
      ...command,
    ];
  }

  private enclose(command: Command): Command {
    const unshare = [
      requireTool("unshare"),
      "--mount",
      "--pid",
      "--ipc",
      "--uts",
      "--cgroup",
      "--fork",
      "--kill-child",
    ];
    return this.enter([...unshare, "/bin/sh", "-c", ENTER, "sh", this.programs, ...command]);
  }

  /** The rules are in place before there is a way out. */
  private async connect(): Promise<void> {
    const { openings } = this.limits;
    const script = 'echo 1 >/proc/sys/net/ipv4/conf/all/route_localnet; exec "$0" "$(cat)"';
    await runChecked(this.enter(["/bin/sh", "-c", script, requireTool("nft")]), {
      input: firewallRules(openings),
    }).catch((error) => {
      throw unavailable("the build's firewall", error.message);
    });
    const flags = ["--configure", "--mtu=65520", "--enable-seccomp", "--ready-fd=4"];
    if (isRoot) flags.push("--enable-sandbox");
    if (!openings.some(isLoopback)) flags.push("--disable-host-loopback");
    const slirp = [requireTool("slirp4netns"), ...flags, `${this.holder.pid}`, UPLINK];
    this.uplink = startChild(["/bin/sh", "-c", 'exec "$@" 4>&1 >/dev/null', "sh", ...slirp], { env: {} });
    const errors = drain(this.uplink.stderr, 4096);
    if (!(await firstOutput(this.uplink, START_TIMEOUT_MS)))
      throw unavailable("the build's network", await errors);
  }

  private async watch(child: Child): Promise<void> {
    const { limits } = this;
    const ended = child.exited.then(() => true);
    const tick = (): Promise<boolean> => new Promise((resolve) => setTimeout(resolve, WATCH_MS, false));
    let counting: Promise<void> | undefined;
    while (!(await Promise.race([ended, tick()]))) {
      const { threads, memoryBytes, namelessBytes } = measureSandbox(
        `/proc/${child.pid}/root`,
        limits.memoryMib * MIB,
      );
      if (threads >= limits.processes) this.stop.abort(overLimit(limits, "processes"));
      if (memoryBytes > limits.memoryMib * MIB) this.stop.abort(overLimit(limits, "memoryMib"));
      counting ??= this.checkDisk(namelessBytes)
        .catch(() => undefined)
        .finally(() => (counting = undefined));
    }
  }

  /** Counting files is slow, so it waits until the disk has lost as much space as the sandbox had left. */
  private async checkDisk(namelessBytes: number): Promise<void> {
    const { bavail, bsize } = statfsSync(this.folder);
    const free = bavail * bsize;
    this.mostFree = Math.max(this.mostFree, free);
    if (this.mostFree - free < this.diskLeft) return;
    this.diskLeft = this.limits.diskMib * MIB - namelessBytes - (await this.diskBytes());
    this.mostFree = free;
    if (this.diskLeft < 0) this.stop.abort(overLimit(this.limits, "diskMib"));
  }
}
