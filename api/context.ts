import type { IncomingMessage, Server, ServerResponse } from "node:http";
import type { FastifyBaseLogger, FastifyInstance } from "fastify";
import type { ZodTypeProvider } from "fastify-type-provider-zod";
import type { CatalogEntry } from "../core/api.ts";
import type { Blobs } from "./blobs.ts";
import type { Changes } from "./database/changes.ts";
import type { Database } from "./database/tables.ts";
import type { Dispatcher } from "./dispatcher.ts";
import type { Project } from "./store/projects.ts";

export interface Settings {
  version: string;
  catalog: CatalogEntry[];
  maxUploadBytes: number;
  /** How long a worker may stay silent before its job is taken back. */
  leaseSeconds: number;
  /** The socket on which Next.js serves the pages. Without one there are none. */
  pagesSocket?: string;
}

/** All that routes may use. */
export interface Context extends Settings {
  db: Database;
  changes: Changes;
  blobs: Blobs;
  dispatcher: Dispatcher;
  /** There are no accounts, so every request is on behalf of this project. */
  project: Project;
}

export type App = FastifyInstance<
  Server,
  IncomingMessage,
  ServerResponse,
  FastifyBaseLogger,
  ZodTypeProvider
>;
