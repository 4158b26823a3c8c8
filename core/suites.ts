/** The suites, as the API and the pages know them. What each does is in runner/suites. */
import { z } from "zod";

export interface SuiteFacts {
  /** What it measures, in a few words, for a list to choose from. */
  description: string;
  /**
   * Whose headline figure the leaderboards can trust. `any kernel`: a client on the host takes it, so no guest can
   * misreport it. `own kernels`: the host takes it from the guest's console records. Absent if it is never ranked.
   */
  ranks?: "any kernel" | "own kernels";
  /** Whether it keeps a server under load for a time, and so takes the settings for connections, duration and warm-up. */
  loadsServer?: boolean;
  /** Whether it has no count of instructions, so that the pages offer none. */
  isUncounted?: boolean;
}

const FACTS = {
  boot: { description: "time to start", ranks: "own kernels" },
  restore: { description: "first answer from a snapshot", ranks: "own kernels", isUncounted: true },
  run: { description: "time to its end", ranks: "own kernels" },
  http: { description: "requests per second", ranks: "any kernel", loadsServer: true },
  "http-churn": { description: "a connection a request", ranks: "any kernel", loadsServer: true },
  "http-bulk": { description: "large replies", ranks: "any kernel", loadsServer: true },
  http2: { description: "requests over HTTP/2", ranks: "any kernel", loadsServer: true },
  grpc: { description: "gRPC calls", ranks: "any kernel", loadsServer: true },
  redis: { description: "GET and SET", ranks: "any kernel", loadsServer: true },
  memcached: { description: "get and set, from memcaslap", ranks: "any kernel", loadsServer: true },
  postgres: { description: "transactions, from pgbench", ranks: "any kernel", loadsServer: true },
  command: { description: "figures from a load of your own", loadsServer: true },
  sqlite: { description: "inserts into a file" },
  disk: { description: "reads and writes on a volume, from fio" },
  memory: { description: "the least that serves", isUncounted: true },
  micro: { description: "calls and page faults" },
  stream: { description: "memory bandwidth" },
  scaling: { description: "kernel work on two vCPUs", isUncounted: true },
  concurrency: { description: "up to 15,000 connections", ranks: "any kernel", loadsServer: true },
  firewall: { description: "a router with up to 5,000 rules" },
} satisfies Record<string, SuiteFacts>;

export type SuiteName = keyof typeof FACTS;
export const SuiteName = z.enum(Object.keys(FACTS) as [SuiteName, ...SuiteName[]]);
export const SUITE_FACTS: Record<SuiteName, SuiteFacts> = FACTS;
