/** Settings into what a suite is to do. */

import type { RunSettings } from "../core/config.ts";
import type { Result } from "../core/result.ts";
import type { Endpoint } from "./http/probe.ts";
import { mergeHeaders, methodOf } from "./http/request.ts";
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
  const { readyPath, method, headers, body, message, status, expect, requests, load, udp } = settings;
  const path = settings.path === "/" ? (suite?.standardPath ?? "/") : settings.path;
  if (load !== undefined) return { protocol: udp ? "udp" : "tcp", readyPath, path, headers };
  const protocol = suite?.protocol ?? settings.protocol;
  // The run's own headers and checks hold for each request of a mix that has none in their place.
  const mix = requests?.map((it) => ({ status, expect, ...it, headers: mergeHeaders(headers, it.headers) }));
  return { protocol, readyPath, path, method, headers, body, message, status, expect, ...mix?.[0], mix };
}

/** What a result says was asked. It is for the project's members alone. */
export function describeRequests(endpoint: Endpoint | undefined): Pick<Result, "request" | "requests"> {
  if (!endpoint || !["http", "http2", "grpc"].includes(endpoint.protocol ?? "http")) return {};
  if (endpoint.protocol === "grpc") return { request: endpoint.path };
  const { mix = [] } = endpoint;
  if (mix.length < 2) return { request: `${methodOf(endpoint)} ${endpoint.path}` };
  return {
    requests: mix.map((it) => ({
      name: it.name,
      method: methodOf(it),
      path: it.path,
      weight: it.weight ?? 1,
    })),
  };
}
