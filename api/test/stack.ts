/** The real API on real PostgreSQL and Redis, with no pages and no workers but those that a test starts. */
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Redis } from "ioredis";
import pg from "pg";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import { WorkerApi } from "../../client/worker/api.ts";
import type { BuildCache } from "../../client/worker/cache-sweeper.ts";
import { serve } from "../../client/worker/index.ts";
import type { HypervisorName } from "../../core/config.ts";
import type { JobKind, WorkerProfile } from "../../core/jobs.ts";
import { Home } from "../../deploy/up/home.ts";
import { postgres, postgresConnection } from "../../deploy/up/postgres.ts";
import { redis, redisSocket } from "../../deploy/up/redis.ts";
import { type Stoppable, supervise } from "../../deploy/up/supervisor.ts";
import { submitBundlePath } from "../../host/paths.ts";
import { operatorToken, withDatabase } from "../admin.ts";
import { migrate } from "../database/connect.ts";
import { type ApiOptions, startApi } from "../index.ts";
import { type Limits, STANDARD_LIMITS } from "../limits.ts";
import { withToken } from "./callers.ts";

const never = new AbortController().signal;
const TEMPLATE = "migrated";
const PARTS = { postgres, redis };
const servers: Partial<Record<keyof typeof PARTS, Stoppable>> = {};
let home: Home;
let databases = 0;

async function startServer(name: keyof typeof PARTS) {
  servers[name] = await supervise(home, PARTS[name](home), never);
}

/** Call once in a test file. Its tests share the servers, and each has a database of its own. */
export function shareServers() {
  beforeAll(async () => {
    home = await Home.open(await mkdtemp(join(tmpdir(), "unikiln-api-")));
    await Promise.all([startServer("postgres"), startServer("redis")]);
    await query("unikiln", `create database ${TEMPLATE}`);
    await withDatabase({ ...postgresConnection(home), database: TEMPLATE }, migrate);
  });
  afterAll(async () => {
    await Promise.all(Object.values(servers).map((server) => server.stop()));
    home.close();
    await rm(home.path(), { recursive: true });
  });
}

export async function whileDown(name: keyof typeof PARTS, action: () => Promise<unknown>) {
  await servers[name]?.stop();
  await action().finally(() => startServer(name));
}

async function query(database: string, text: string, values: unknown[] = []) {
  const client = new pg.Client({ ...postgresConnection(home), database });
  await client.connect();
  return (await client.query(text, values).finally(() => client.end())).rows;
}

/** For an API that is a process of its own. Like one that is rented, the database's owner is no superuser. */
export async function emptyServers() {
  const name = `test_${++databases}`;
  await query("unikiln", `create role ${name} login`);
  await query("unikiln", `create database ${name} owner ${name}`);
  const databaseUrl = `postgres://${name}@localhost/${name}?host=${postgresConnection(home).host}`;
  return { databaseUrl, redis: redisSocket(home) };
}

/** Everything that it starts is stopped when the test ends. */
export async function startStack({
  limits,
  ...overrides
}: Partial<Omit<ApiOptions, "limits">> & { limits?: Partial<Limits> } = {}) {
  const database = `test_${++databases}`;
  await query("unikiln", `create database ${database} template ${TEMPLATE}`);
  const redisClient = new Redis(redisSocket(home)).on("error", () => undefined);
  await redisClient.flushall();
  const options: ApiOptions = {
    host: "127.0.0.1",
    port: 0,
    version: "0.0.0",
    readBootLoader: async () => new Uint8Array(512),
    submitBundle: submitBundlePath,
    catalog: [{ name: "hello", description: "Prints a line." }],
    limits: { ...STANDARD_LIMITS, ...limits },
    serviceKey: "a key for tests",
    leaseSeconds: 60,
    postgres: { ...postgresConnection(home), database },
    redis: redisSocket(home),
    blobFolder: home.path("blobs", database),
    logFile: home.path("logs", `${database}.log`),
    ...overrides,
  };
  let api = await startApi(options);
  const { url } = api;
  const workers: Stoppable[] = [];
  onTestFinished(async () => {
    await Promise.allSettled(workers.map((worker) => worker.stop()));
    await api.close();
    redisClient.disconnect();
  });

  let enrolled = 0;
  async function enrol(
    kind: JobKind,
    machine = "here",
    hypervisors: HypervisorName[] = ["qemu-microvm", "qemu-q35"],
  ) {
    const identity = { name: `worker ${++enrolled}`, kind, machine };
    const key = await api.enrolWorker(identity);
    const profile: WorkerProfile = { hardware: "a test", accelerator: "tcg", hypervisors };
    const worker = new WorkerApi(url, key);
    await worker.announce(profile);
    return { key, profile, api: worker, revoke: () => api.revokeWorker(identity) };
  }

  /** An account, as `unikiln admin token` makes it. */
  async function account(email: string) {
    return withToken(url, await withDatabase(options.postgres, (db) => operatorToken(db, email, 1)));
  }

  return {
    url,
    options,
    account,
    ...(await account("admin@example.com")),
    claimPath: () => api.claimPath(),
    redis: redisClient,
    scratch: home.path("scratch"),
    sql: (text: string, values?: unknown[]) => query(database, text, values),
    enrol,

    /** The real loop around the test's own work. */
    async startWorker<Kind extends JobKind>(
      kind: Kind,
      work: Parameters<typeof serve<Kind>>[1],
      cache?: BuildCache,
    ) {
      const { key, profile, revoke } = await enrol(kind);
      const stop = new AbortController();
      const environment = {
        UNIKILN_SERVER: url,
        UNIKILN_WORKER_KEY: key,
        UNIKILN_REDIS: redisSocket(home),
        UNIKILN_SCRATCH: home.path("scratch"),
      };
      const serving = serve(kind, work, profile, environment, stop.signal, cache);
      const worker = {
        serving,
        revoke,
        stop() {
          stop.abort();
          return serving;
        },
      };
      workers.push(worker);
      return worker;
    },

    async restartApi(
      meanwhile: () => Promise<unknown> = async () => undefined,
      changes: Partial<ApiOptions> = {},
    ) {
      await api.close();
      await meanwhile();
      api = await startApi({ ...options, ...changes, port: Number(new URL(url).port) });
    },
  };
}

export type Stack = Awaited<ReturnType<typeof startStack>>;
