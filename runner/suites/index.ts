/** The table of suites. Their names and descriptions are in core/suites.ts. */
import type { SuiteName } from "../../core/suites.ts";
import { boot } from "./boot.ts";
import { command } from "./command.ts";
import { concurrency } from "./concurrency.ts";
import { disk } from "./disk.ts";
import { firewall } from "./firewall.ts";
import { http } from "./http.ts";
import { httpBulk } from "./http-bulk.ts";
import { httpChurn } from "./http-churn.ts";
import { grpc, http2 } from "./http2.ts";
import { memcached } from "./memcached.ts";
import { memory } from "./memory.ts";
import { micro } from "./micro.ts";
import { postgres } from "./postgres.ts";
import { redis } from "./redis.ts";
import { restore } from "./restore.ts";
import { run } from "./run.ts";
import { scaling } from "./scaling.ts";
import { sqlite } from "./sqlite.ts";
import { stream } from "./stream.ts";
import type { Suite } from "./suite.ts";

export const SUITES: Record<SuiteName, Suite> = {
  boot,
  restore,
  run,
  http,
  "http-churn": httpChurn,
  "http-bulk": httpBulk,
  http2,
  grpc,
  redis,
  memcached,
  postgres,
  command,
  sqlite,
  disk,
  memory,
  micro,
  stream,
  scaling,
  concurrency,
  firewall,
};
