/** The protocols that the runner speaks. */
import { grpc } from "./grpc.ts";
import { http } from "./http.ts";
import { http2 } from "./http2.ts";
import { memcached } from "./memcached.ts";
import { postgres } from "./postgres.ts";
import type { Protocol, ProtocolName } from "./protocol.ts";
import { redis } from "./redis.ts";

/** A trial boot greets in this order. PostgreSQL is last, since a server that reads lines finds none in its greeting. */
export const PROTOCOLS: Record<ProtocolName, Protocol> = { http, http2, grpc, redis, memcached, postgres };
