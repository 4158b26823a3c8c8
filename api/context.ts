import type { IncomingMessage, Server, ServerResponse } from "node:http";
import type { FastifyBaseLogger, FastifyInstance } from "fastify";
import type { ZodTypeProvider } from "fastify-type-provider-zod";
import type { CatalogEntry } from "../core/api.ts";
import type { Auth } from "./accounts/auth.ts";
import type { ServiceKey } from "./accounts/keys.ts";
import type { Blobs } from "./blobs.ts";
import type { Changes } from "./database/changes.ts";
import type { Database } from "./database/tables.ts";
import type { Dispatcher } from "./dispatcher.ts";
import type { Limits } from "./limits.ts";

export interface Settings {
  version: string;
  catalog: CatalogEntry[];
  /** The start of a disk. */
  readBootLoader(): Promise<Uint8Array>;
  /** The path of `submit` as one file, which CI jobs download. */
  submitBundle: string;
  limits: Limits;
  /** From `info` on, each request is logged. */
  logLevel?: "warn" | "info";
  /** The origin that users reach, where a proxy stands in front. */
  publicUrl?: string;
  /** An OAuth app. It needs `publicUrl`. */
  github?: { clientId: string; clientSecret: string };
  /** How long a run that is neither published nor a base for CI is kept. Without it, for good. */
  retentionDays?: number;
  /** How long a worker may stay silent before its job is taken back. */
  leaseSeconds: number;
  /** Where Next.js serves the pages: an origin, or the path of a socket. Without one there are none. */
  pages?: string;
  /** Whose `X-Forwarded-For` is believed. By default, loopback's if there is a `publicUrl`. */
  trustedProxies?: string[];
  /** While it says so, `/healthz` answers 503. It is for a service whose other parts start after the API. */
  isStarting?(): boolean;
  /** In PEM. With them, the API speaks only HTTPS. */
  tls?: { cert: string; key: string };
}

/** All that routes may use. */
export interface Context extends Settings {
  db: Database;
  changes: Changes;
  blobs: Blobs;
  dispatcher: Dispatcher;
  auth: Auth;
  key: ServiceKey;
}

export type App = FastifyInstance<
  Server,
  IncomingMessage,
  ServerResponse,
  FastifyBaseLogger,
  ZodTypeProvider
>;
