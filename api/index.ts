import { pino } from "pino";
import { createApp } from "./app.ts";
import { Blobs } from "./blobs.ts";
import type { Settings } from "./context.ts";
import { Changes } from "./database/changes.ts";
import { type Connection, connect, migrate } from "./database/connect.ts";
import { Dispatcher } from "./dispatcher.ts";
import { requireLoopback } from "./http/loopback.ts";
import { defaultProject } from "./store/projects.ts";
import { enrolWorker, revokeWorker, type WorkerIdentity } from "./store/workers.ts";

export { type Connection, requireLoopback, type WorkerIdentity };

export interface ApiOptions extends Settings {
  host: string;
  /** 0 takes any free port. */
  port: number;
  postgres: Connection;
  /** A URL, or the path of a socket. */
  redis: string;
  blobFolder: string;
  logFile: string;
}

export interface Api {
  url: string;
  /** Returns a new key for the worker, and revokes its former one. */
  enrolWorker(identity: WorkerIdentity): Promise<string>;
  revokeWorker(identity: WorkerIdentity): Promise<void>;
  close(): Promise<void>;
}

/** Migrates the database, then serves. If it throws, it leaves nothing open. */
export async function startApi(options: ApiOptions): Promise<Api> {
  const { host, port, postgres, redis, blobFolder, logFile, ...settings } = options;
  requireLoopback(host);
  const destination = pino.destination({ dest: logFile, sync: true });
  // A full disk must not turn a log line into a crash.
  destination.on("error", () => undefined);
  const log = pino({ level: "warn" }, destination);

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
    const [project, blobs] = await Promise.all([defaultProject(db), Blobs.open(blobFolder)]);
    const changes = closedLater(new Changes(postgres));
    const dispatcher = closedLater(new Dispatcher(db, redis, log));
    const app = closedLater(await createApp({ ...settings, db, project, blobs, changes, dispatcher }, log));
    return {
      url: await app.listen({ host, port }),
      enrolWorker: (identity) => enrolWorker(db, identity).finally(() => dispatcher.wake()),
      revokeWorker: (identity) => revokeWorker(db, identity).finally(() => dispatcher.wake()),
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}
