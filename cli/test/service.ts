/** The real `unikiln up`, for tests. It needs the compiled code and the built pages. */
import { chown, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { openSession, post, withToken } from "../../api/test/callers.ts";
import type { Client } from "../../client/index.ts";
import { type ChildOptions, type Exit, runChild, startChild } from "../../host/child.ts";
import { cliPath } from "../../host/paths.ts";

export interface ServiceOptions extends Pick<ChildOptions, "uid" | "gid" | "cwd"> {
  /** By default a temporary folder, which `stop` removes. One that is given is kept. */
  home?: string;
  /** By default, any free one. */
  port?: number;
  /** Added to this process's environment. */
  env?: NodeJS.ProcessEnv;
  /** Leaves the service as a newcomer finds it, with no account. */
  unclaimed?: boolean;
  /** Another copy's `bin/unikiln`. */
  cli?: string;
  /** Another Node, to run it with. */
  node?: string;
}

export interface TestService {
  url: string;
  /** These are the admin's, unless the service is unclaimed. */
  client: Client;
  fetch: typeof fetch;
  token: string;
  cookie: string;
  claimUrl: string | undefined;
  home: string;
  pid: number;
  /** Runs the command as a user of this service, outside any repository and any CI. */
  unikiln(args: string[], env?: NodeJS.ProcessEnv): ReturnType<typeof runChild>;
  /** All that it has printed so far. */
  output(): string;
  /** Sends the signal, by default as Ctrl-C does, and waits for the end. */
  stop(signal?: NodeJS.Signals): Promise<Exit>;
}

export const ADMIN = { email: "admin@example.com", password: "a password for tests" };

/** Follows the one-time link, or signs in where an earlier start did. */
async function enter(url: string, claimUrl: string | undefined) {
  const invitation = claimUrl && new URLSearchParams(new URL(claimUrl).hash.slice(1)).get("invitation");
  const cookie = await openSession(url, { ...ADMIN, ...(invitation && { invitation }) });
  const { token } = await (await post(url, "/tokens", { name: "tests", scope: "manage" }, cookie)).json();
  return { cookie, token: String(token) };
}

export async function startService(options: ServiceOptions = {}): Promise<TestService> {
  const { home: given, port = 0, cli = cliPath, node = process.execPath, env, unclaimed, ...rest } = options;
  const home = given ?? (await mkdtemp(join(tmpdir(), "unikiln-home-")));
  if (rest.uid !== undefined) await chown(home, rest.uid, rest.gid ?? -1);
  const child = startChild([node, cli, "up", "--port", String(port)], {
    ...rest,
    env: { ...process.env, ...env, UNIKILN_HOME: home },
  });

  async function stop(signal: NodeJS.Signals = "SIGINT"): Promise<Exit> {
    const exit = await child.stop(signal, 60_000);
    if (!given) await rm(home, { recursive: true, force: true, maxRetries: 5 });
    return exit;
  }

  let output = "";
  const url = await new Promise<string | undefined>((resolve) => {
    for (const stream of [child.stdout, child.stderr]) {
      stream.on("data", (chunk) => {
        output += chunk;
        const found = /^Unikiln is running at (\S+)\n/m.exec(output);
        if (found) resolve(found[1]);
      });
    }
    child.stderr.once("close", () => resolve(undefined));
  });
  if (!url) {
    await stop();
    throw new Error(`unikiln up did not start:\n${output}`);
  }
  const claimUrl = /account at (\S+)\n/.exec(output)?.[1];
  const { cookie, token } = unclaimed ? { cookie: "", token: "" } : await enter(url, claimUrl);
  const unikiln = (args: string[], more = {}) => {
    const variables = { UNIKILN_HOME: home, UNIKILN_SERVER: url, UNIKILN_TOKEN: token };
    return runChild([cli, ...args], { cwd: "/", env: { PATH: process.env.PATH, ...variables, ...more } });
  };
  return {
    url,
    unikiln,
    ...withToken(url, token),
    cookie,
    claimUrl,
    home,
    pid: child.pid,
    output: () => output,
    stop,
  };
}
