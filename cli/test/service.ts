/** The real `unikiln up`, for tests. It needs the compiled code and the built pages. */
import { chown, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Client } from "../../client/index.ts";
import { type ChildOptions, type Exit, startChild } from "../../host/child.ts";
import { cliPath } from "../../host/paths.ts";

export interface ServiceOptions extends Pick<ChildOptions, "uid" | "gid" | "cwd"> {
  /** By default a temporary folder, which `stop` removes. One that is given is kept. */
  home?: string;
  /** By default, any free one. */
  port?: number;
  /** Added to this process's environment. */
  env?: NodeJS.ProcessEnv;
  /** Another copy's `bin/unikiln`. */
  cli?: string;
}

export interface TestService {
  url: string;
  client: Client;
  home: string;
  pid: number;
  /** All that it has printed so far. */
  output(): string;
  /** Sends the signal, by default as Ctrl-C does, and waits for the end. */
  stop(signal?: NodeJS.Signals): Promise<Exit>;
}

export async function startService(options: ServiceOptions = {}): Promise<TestService> {
  const { home: given, port = 0, cli = cliPath, env, ...rest } = options;
  const home = given ?? (await mkdtemp(join(tmpdir(), "unikiln-home-")));
  if (rest.uid !== undefined) await chown(home, rest.uid, rest.gid ?? -1);
  const child = startChild([process.execPath, cli, "up", "--port", String(port)], {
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
  return { url, client: new Client(url), home, pid: child.pid, output: () => output, stop };
}
