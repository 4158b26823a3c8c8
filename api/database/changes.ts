/** Wakes those who follow a job. A wake-up says only "read again", so a spare one is harmless. */
import { EventEmitter } from "node:events";
import { sql } from "kysely";
import pg from "pg";
import type { Connection } from "./connect.ts";
import type { Tx } from "./tables.ts";

const CHANNEL = "job_changed";
const RECONNECT_MS = 1000;

/** Takes effect when the transaction commits. */
export async function announce(tx: Tx, jobId: string): Promise<void> {
  await sql`select pg_notify(${CHANNEL}, ${jobId})`.execute(tx);
}

export class Changes {
  readonly #connection: Connection;
  readonly #followers = new EventEmitter().setMaxListeners(0);
  #client: pg.Client | undefined;
  #retry: NodeJS.Timeout | undefined;

  constructor(connection: Connection) {
    this.#connection = connection;
    void this.#listen();
  }

  /** Returns the function that stops following. */
  follow(jobIds: string[], wake: () => void): () => void {
    for (const id of jobIds) this.#followers.on(id, wake);
    return () => {
      for (const id of jobIds) this.#followers.off(id, wake);
    };
  }

  async close(): Promise<void> {
    const client = this.#client;
    this.#client = undefined;
    clearTimeout(this.#retry);
    await client?.end();
  }

  async #listen(): Promise<void> {
    const client = new pg.Client(this.#connection);
    this.#client = client;
    client.on("notification", ({ payload = "" }) => this.#followers.emit(payload));
    client.on("error", () => undefined);
    client.once("end", () => {
      if (this.#client === client) this.#retry = setTimeout(() => this.#listen(), RECONNECT_MS);
    });
    try {
      await client.connect();
      await client.query(`listen ${CHANNEL}`);
      // Any job may have changed while nothing listened.
      for (const id of this.#followers.eventNames()) this.#followers.emit(id);
    } catch {
      await client.end();
    }
  }
}
