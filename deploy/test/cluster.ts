/**
 * Two API processes, two builders and two runners, all real, for a test inside `isolatedTest`. Each worker has a
 * network namespace and a small disk of its own. One of each kind listens to Redis, and the other polls.
 */
import { mkdirSync, openSync } from "node:fs";
import { join } from "node:path";
import pg from "pg";
import { onTestFinished } from "vitest";
import { operatorToken, withDatabase } from "../../api/admin.ts";
import { enrolWorker } from "../../api/store/workers.ts";
import { withToken } from "../../api/test/callers.ts";
import { eventually } from "../../api/test/jobs.ts";
import { pause } from "../../client/http.ts";
import { type Child, startChild } from "../../host/child.ts";
import { Namespace } from "../../host/namespace.ts";
import { cliPath } from "../../host/paths.ts";
import { Home } from "../up/home.ts";
import { postgres, postgresConnection } from "../up/postgres.ts";
import { KINDS } from "../up/workers.ts";
import { shell } from "./isolated.ts";

export const LEASE_SECONDS = 5;
const PORTS = [7001, 7002];

/** A process that is started again whenever it ends, as by systemd. */
export class Kept {
  child: Child | undefined;
  /** How often it has ended by itself, after it had said that it was up. */
  crashes = 0;
  #down: Promise<unknown> = Promise.resolve();

  constructor(start: () => Child | Promise<Child>) {
    const stop = new AbortController();
    const keeping = (async () => {
      while (!stop.signal.aborted) {
        const child = await start();
        this.child = child;
        let wasUp = false;
        child.process.stdout?.on("data", () => {
          wasUp = true;
        });
        if (stop.signal.aborted) await child.kill();
        const { signal } = await child.exited;
        if (wasUp && signal !== "SIGKILL") this.crashes++;
        await Promise.all([this.#down, pause(300)]);
      }
    })();
    onTestFinished(async () => {
      stop.abort();
      await Promise.all([this.child?.kill(), keeping]);
    });
  }

  async killFor(milliseconds: number): Promise<void> {
    this.#down = pause(milliseconds);
    await Promise.all([this.child?.kill(), this.#down]);
  }
}

function smallDisk(path: string, mib: number): string {
  mkdirSync(path);
  shell(`mount -t tmpfs -o size=${mib}m,mode=755 none ${path}`);
  return path;
}

export async function startCluster(folder: string) {
  shell(`chmod 755 ${folder}`);
  const logOf = (name: string): number => openSync(join(folder, `${name}.log`), "a");
  const unikiln = (name: string, command: readonly string[], env: NodeJS.ProcessEnv): Kept => {
    const stderr = logOf(name);
    return new Kept(() => startChild(command, { env: { PATH: process.env.PATH, ...env }, stderr }));
  };

  const disk = smallDisk(join(folder, "service"), 512);
  const home = await Home.open(disk);
  const connection = postgresConnection(home);
  const [postgresLog, redisLog] = [logOf("postgres"), logOf("redis")];
  const redisCommand = ["redis-server", "--save", "", "--protected-mode", "no"];
  const servers = {
    postgres: new Kept(() => postgres(home).start(postgresLog, new AbortController().signal)),
    redis: new Kept(() => startChild(redisCommand, { cwd: folder, stdout: redisLog, stderr: redisLog })),
  };
  async function sql(text: string) {
    const client = new pg.Client(connection).on("error", () => undefined);
    await client.connect();
    return (await client.query(text).finally(() => client.end())).rows;
  }
  await eventually(() => sql("select"));

  const apis = PORTS.map((port) =>
    unikiln(`api-${port}`, [cliPath, "api", "--host", "0.0.0.0", "--port", String(port)], {
      UNIKILN_HOME: disk,
      UNIKILN_DATABASE_URL: `postgres://unikiln@localhost/unikiln?host=${connection.host}`,
      UNIKILN_REDIS: "redis://127.0.0.1",
      UNIKILN_SERVICE_KEY: "a key for tests, and long enough for that",
      UNIKILN_LEASE_SECONDS: String(LEASE_SECONDS),
    }),
  );
  const urls = PORTS.map((port) => `http://127.0.0.1:${port}`);
  for (const url of urls) await eventually(() => fetch(`${url}/healthz`));

  async function startNode(name: keyof typeof KINDS, index: number) {
    const [machine, link, subnet] = [`${name}-${index}`, `node${index}`, `10.9.${index}`];
    const network = await Namespace.create();
    const inside = `nsenter --net --target ${network.pid}`;
    shell(`ip link add ${link} type veth peer name eth0 netns ${network.pid}
      ip address add ${subnet}.1/24 dev ${link}; ip link set ${link} up
      ${inside} ip address add ${subnet}.2/24 dev eth0; ${inside} ip link set eth0 up`);
    const disk = smallDisk(join(folder, machine), 96);
    mkdirSync(join(disk, "tmp"));
    const key = await withDatabase(connection, (db) => enrolWorker(db, { name, kind: KINDS[name], machine }));
    const worker = unikiln(machine, network.enter([cliPath, name]), {
      UNIKILN_HOME: disk,
      TMPDIR: join(disk, "tmp"),
      UNIKILN_SERVER: `http://${subnet}.1:${PORTS[index % 2]}`,
      UNIKILN_WORKER_KEY: key,
      UNIKILN_ACCELERATOR: "tcg",
      ...(index % 3 === 0 && { UNIKILN_REDIS: `redis://${subnet}.1` }),
    });
    return { name, machine, link, network, disk, worker };
  }
  const nodes = await Promise.all((["builder", "builder", "runner", "runner"] as const).map(startNode));
  const token = await withDatabase(connection, (db) => operatorToken(db, "admin@example.com", 1));
  return { ...servers, apis, nodes, disk, sql, callers: urls.map((url) => withToken(url, token)) };
}

export type Cluster = Awaited<ReturnType<typeof startCluster>>;
