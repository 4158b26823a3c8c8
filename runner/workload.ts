/** Settings into what a suite is to do. */
import type { RunSettings } from "../core/config.ts";
import type { Endpoint } from "./http/probe.ts";
import { methodOf } from "./http/request.ts";
import type { LoadTimes, Suite } from "./suites/suite.ts";

const DEFAULT_TIMEOUT_SECONDS = 30;

export function timeoutOf(settings: RunSettings): number {
  return settings.timeoutSeconds ?? DEFAULT_TIMEOUT_SECONDS;
}

/** The least times, before a server is found to need more. */
export function loadTimesOf(suite: Suite, { durationSeconds, warmUpSeconds }: RunSettings): LoadTimes {
  const measureSeconds = durationSeconds ?? suite.standardSeconds ?? 3;
  return { warmUpSeconds: warmUpSeconds ?? 1, measureSeconds };
}

/** What is asked of a server. `suite` is absent while it is still to be found. */
export function requestOf(suite: Suite | undefined, settings: RunSettings): Omit<Endpoint, "port"> {
  const { readyPath, method, headers, body, status, expect } = settings;
  const path = settings.path === "/" ? (suite?.standardPath ?? "/") : settings.path;
  const protocol = suite?.protocol ?? settings.protocol;
  return { protocol, readyPath, path, method, headers, body, status, expect };
}

export function describeRequest(endpoint: Endpoint): string | undefined {
  return endpoint.protocol === "redis" ? undefined : `${methodOf(endpoint)} ${endpoint.path}`;
}
