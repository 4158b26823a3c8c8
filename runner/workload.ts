/** Settings into what a suite is to do, and whether that is the standard way. */
import type { RunSettings } from "../core/config.ts";
import type { Endpoint } from "./http/probe.ts";
import { methodOf } from "./http/request.ts";
import { LOAD_SETTINGS, type LoadTimes, type Suite } from "./suites/suite.ts";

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

export function unusedSettings(suite: Suite, settings: RunSettings): string[] {
  return LOAD_SETTINGS.filter((key) => settings[key] !== undefined && !suite.takes?.includes(key));
}

/** A port, a readiness path and checks on the reply say how to reach a program. The rest changes its work. */
export function isStandard(suite: Suite, settings: RunSettings, endpoint: Endpoint | undefined): boolean {
  if (settings.memoryMib !== undefined || suite.takes?.some((key) => settings[key] !== undefined))
    return false;
  if (!endpoint) return true;
  const isPlain = methodOf(endpoint) === "GET" && Object.keys(endpoint.headers ?? {}).length === 0;
  return isPlain && endpoint.path === (suite.standardPath ?? "/") && (endpoint.status ?? 200) === 200;
}
