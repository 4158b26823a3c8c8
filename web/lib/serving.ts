/** What a run has found its program to be. */
import type { ResultSummary, Run } from "../../core/api.ts";
import { RUN_SETTINGS } from "../../core/settings/index.ts";

/** A suite that is named after a protocol speaks it. In `boot` and `memory`, only HTTP and gRPC leave a request. */
export function protocolOf(
  { settings }: Run,
  { suite, request, requests }: ResultSummary,
): string | undefined {
  const named = RUN_SETTINGS.protocol.schema.safeParse(suite).data ?? settings.protocol;
  if (named) return named;
  if (request?.startsWith("/")) return "grpc";
  return (request ?? requests) ? "http" : undefined;
}

/** Two builds can take turns in one run only if these words are the same for both. */
export function describeWork(run: Run, result: ResultSummary): string {
  if (result.suite === "firewall") return "is a router";
  if (result.port === undefined) return "runs to an end";
  const protocol = RUN_SETTINGS.protocol.choices?.[protocolOf(run, result) ?? ""];
  return protocol ? `serves ${protocol}` : "serves";
}
