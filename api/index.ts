import { pino } from "pino";
import { createAuth } from "./accounts/auth.ts";
import { invite } from "./accounts/invitations.ts";
import { ServiceKey } from "./accounts/keys.ts";
import { isClaimed } from "./accounts/users.ts";
import { createApp } from "./app.ts";
import { Blobs, type Storage } from "./blobs.ts";
import type { Settings } from "./context.ts";
import { Changes } from "./database/changes.ts";
import { type Connection, connect, migrate } from "./database/connect.ts";
import { Dispatcher } from "./dispatcher.ts";
import { tidy } from "./store/retention.ts";
import { enrolWorker, revokeWorker, type WorkerIdentity } from "./store/workers.ts";

export type { Connection, Settings, WorkerIdentity };

const TIDY_MS = 3600_000;

export interface ApiOptions extends Settings, Storage {
  host: string;
  /** 0 takes any free port. */
  port: number;
  postgres: Connection;
  /** A URL, or the path of a socket. */
  redis: string;
  /** Signs sessions and encrypts secrets. */
  serviceKey: string;
  /** A path, or a descriptor. */
  logFile: string | number;
}

export interface Api {
  url: string;
  /** The path of a new one-time link that makes its user the admin. Undefined once there is one who can sign in. */
  claimPath(): Promise<string | undefined>;
  /** Returns a new key for the worker, and revokes its former one. */
  enrolWorker(identity: WorkerIdentity): Promise<string>;
  revokeWorker(identity: WorkerIdentity): Promise<boolean>;
  close(): Promise<void>;
}

/** Does `task` now and then at intervals, never twice at once. */
function repeat(intervalMs: number, task: () => Promise<void>): { close(): Promise<void> } {
  let latest = task();
  const timer = setInterval(() => {
    latest = latest.then(task);
  }, intervalMs);
  return {
    close() {
      clearInterval(timer);
      return latest;
    },
  };
}

/** Migrates the database, then serves. If it throws, it leaves nothing open. */
export async function startApi(options: ApiOptions): Promise<Api> {
  const { host, port, postgres, redis, serviceKey, blobFolder, s3, logFile, ...settings } = options;
  const destination = pino.destination({ dest: logFile, sync: true });
  // A full disk must not turn a log line into a crash.
  destination.on("error", () => undefined);
  const log = pino({ level: settings.logLevel ?? "warn" }, destination);

  const db = connect(postgres, log);
  const opened: { close(): PromiseLike<unknown> }[] = [{ close: () => db.destroy() }];
  const closedLater = <Part extends (typeof opened)[number]>(part: Part): Part => {
    opened.push(part);
    return part;
  };
  const close = async (): Promise<void> => {
    for (const part of opened.splice(0).reverse()) await part.close();
  };

  try {
    await migrate(db);
    const blobs = await Blobs.open({ blobFolder, s3 }, db);
    const key = new ServiceKey(serviceKey);
    const auth = createAuth(db, key, settings, log);
    const changes = closedLater(new Changes(postgres));
    const dispatcher = closedLater(new Dispatcher(db, redis, log));
    const context = { ...settings, db, blobs, changes, dispatcher, auth, key };
    const app = closedLater(await createApp(context, log));
    closedLater(
      repeat(TIDY_MS, () => tidy(context).catch((err: unknown) => log.warn({ err }, "could not tidy up"))),
    );
    const staleMs = 2000 * settings.leaseSeconds;
    closedLater(
      repeat(staleMs / 4, () =>
        blobs.sweep(staleMs).catch((err: unknown) => log.warn({ err }, "could not sweep")),
      ),
    );
    return {
      url: await app.listen({ host, port }),
      claimPath: async () => ((await isClaimed(db)) ? undefined : (await invite(db, null)).path),
      enrolWorker: (identity) => enrolWorker(db, identity).finally(() => dispatcher.wake()),
      revokeWorker: (identity) => revokeWorker(db, identity).finally(() => dispatcher.wake()),
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}
