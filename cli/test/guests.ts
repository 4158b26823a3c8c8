/** A user of `unikiln run` with a home of their own, and an image with a shell for them to run. */
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync, symlinkSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { afterAll, expect } from "vitest";
import { type Child, type Command, type Finished, runChild, startChild } from "../../host/child.ts";
import { cliPath, packageRoot } from "../../host/paths.ts";
import { requireTool } from "../../host/tools.ts";
import { folder, imageOf } from "../../runner/test/fixtures.ts";

export const timeoutMs = 100_000;

/** A command that is still running, with what it has printed so far. */
export interface Watched {
  child: Child;
  said: { stdout: string; stderr: string };
  /** Waits until either output has that text, so many times. */
  says(text: string, times?: number): Promise<void>;
}

export const eventually = <T>(read: () => T) => expect.poll(read, { timeout: 60_000, interval: 200 });

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

/** BusyBox and a link for each of its commands, as a build's extra files. */
export function busyboxFiles(): { host: string; guest: string }[] {
  const [busybox, links] = [realpathSync(requireTool("busybox")), mkdtempSync(join(folder, "links-"))];
  for (const name of execFileSync(busybox, ["--list"], { encoding: "utf8" }).trim().split("\n"))
    if (name !== "busybox") symlinkSync("/opt/busybox", join(links, name));
  return [
    { host: busybox, guest: "/opt/busybox" },
    { host: links, guest: "/usr/local/bin" },
  ];
}

/** Its program is BusyBox, so `-- sh -c SCRIPT` runs a script. */
export function shellImage(settings = {}): Promise<string> {
  return imageOf({ path: realpathSync(requireTool("busybox")) }, settings, busyboxFiles());
}

/**
 * `unikiln` as a user with no privilege, who is given `home` as /mnt/home, and starts in it. It needs root. Private mounts give them
 * what one has on a usual machine: the package, Node and a usable tun.
 */
export function asOrdinaryUser(home: string, variables: string[], args: string[]): Command {
  const script = `
    set -e; home=$1 package=$2 node=$3; shift 3
    chown -R 65532:65532 "$home"; mount -t tmpfs -o mode=755 none /mnt; cd /mnt
    mkdir home package; touch node
    mount --bind "$home" home; mount --bind "$package" package; mount --bind "$node" node
    cp -a /dev/net/tun tun; chmod 666 tun; mount --bind tun /dev/net/tun; cd home
    exec setpriv --reuid=65532 --regid=65532 --clear-groups env "$@"`;
  const env = ["HOME=/nonexistent", "UNIKILN_ACCELERATOR=tcg", ...variables];
  const unikiln = ["/mnt/node", "--", "/mnt/package/bin/unikiln", ...args];
  return [
    "unshare",
    "--mount",
    "sh",
    "-c",
    script,
    "sh",
    home,
    packageRoot,
    process.execPath,
    ...env,
    ...unikiln,
  ];
}

/** Their named guests are removed when the file's tests end. `wrap` may put each command in a namespace. */
export function newUser(wrap = (command: Command): Command => command) {
  const home = mkdtempSync(join(folder, "user-"));
  const env = { ...process.env, UNIKILN_HOME: join(home, "state"), FROM_SHELL: "inherited" };
  mkdirSync(env.UNIKILN_HOME);
  const options = { env, cwd: home, timeoutMs };

  const unikiln = (...args: string[]): Promise<Finished> => runChild(wrap([cliPath, ...args]), options);
  const feeding = (input: string | Buffer, ...args: string[]): Promise<Finished> =>
    runChild(wrap([cliPath, ...args]), { ...options, input });

  async function succeeds(...args: string[]): Promise<string> {
    const { exitCode, stdout, stderr } = await unikiln(...args);
    expect(exitCode, stderr).toBe(0);
    return stdout;
  }

  function watch(command: Command): Watched {
    const child = startChild(wrap(command), { ...options, timeoutMs: 5 * timeoutMs, stdin: "pipe" });
    const said = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"] as const) {
      child[name].on("data", (chunk) => {
        said[name] += chunk;
      });
    }
    const says = (text: string, times = 1): Promise<void> =>
      eventually(() => said.stdout + said.stderr).toSatisfy((all: string) => all.split(text).length > times);
    return { child, said, says };
  }

  const start = (...args: string[]): Watched => watch([cliPath, ...args]);
  const stateOf = async (name: string) =>
    JSON.parse(await succeeds("ps", "-a", "--json")).find((row: { name: string }) => row.name === name);

  afterAll(async () => {
    const names = (await succeeds("ps", "-aq")).split("\n").filter(Boolean);
    if (names.length > 0) await succeeds("rm", "-f", ...names);
  });
  return { home, env, unikiln, feeding, succeeds, watch, start, stateOf };
}
