/**
 * Load from h2load. Its rate counts every reply, whatever the status, and it exits with 0 regardless. It knows nothing
 * of gRPC, where a call that fails has the status 200. It does print the headers that it gets, so those are searched.
 * The version of Debian 13 prints trailers too. Older ones show a `grpc-status` only if no header came before it.
 */
import { FIRST_EXTRA_FD, type Finished, runChild } from "../../host/child.ts";
import { hiddenArgsPath } from "../../host/paths.ts";
import { descriptorPath } from "../../host/sandbox.ts";
import { requireBuilt, requireTool } from "../../host/tools.ts";
import { describeGrpcStatus } from "../protocols/grpc.ts";
import type { Http2Request } from "../protocols/http2.ts";
import { numberIn, quote, type Tool } from "./bursts.ts";

/** The requests that each connection has in flight. */
export const STREAMS = 10;

/**
 * Its arguments are the good status, the library of hidden-args.c and the command. The headers may be secrets, so they
 * come on standard input, and that library keeps them off h2load's command line. It is loaded by a descriptor because
 * LD_PRELOAD cannot hold a space. Of the headers that h2load prints, only the bad statuses are let through.
 */
const SCRIPT = `exec 9<"$1"; shift
while IFS= read -r header; do export "UNIKILN_HIDDEN_$#=$header"; set -- "$@" --header "UNIKILN_HIDDEN_$#"; done
LD_PRELOAD=/proc/self/fd/9 "$@" | grep -aE '^[^[]|] (:status|grpc-status): ' | grep -avE "] (:status: ($0|1..)|grpc-status: 0)$"`;

const BROKEN =
  "h2load does not connect again, so raise any limit on the requests of one connection, such as nginx's keepalive_requests";

export interface H2loadPlan {
  /** HOST:PORT. */
  server: string;
  connections: number;
  request: Http2Request;
  /** The descriptor of a file that holds the request's body. */
  bodyFd: number;
  /** The only good status. By default, any 2xx or 3xx. */
  status?: number;
}

export interface H2loadFigures {
  perSecond: number;
  /** Of all the replies together. */
  bodyBytes: number;
}

export async function h2loadVersion(): Promise<string> {
  return /\d+\.[\d.]+/.exec((await runChild([requireTool("h2load"), "--version"])).stdout)?.[0] ?? "unknown";
}

export function readH2load(
  { stdout, stderr }: Finished,
  requests: number,
  status?: number,
): H2loadFigures | string {
  const printed = (name: string): string[] =>
    [...stdout.matchAll(new RegExp(`^\\[stream_id=\\d+] ${name}: (.*)`, "gm"))].map(
      ([, value = ""]) => value,
    );
  const [badStatuses, badCalls] = [printed(":status"), printed("grpc-status")];
  if (badStatuses.length > 0)
    return `${badStatuses.length} of ${requests} replies had a status other than ${status}, such as ${badStatuses[0]}`;
  if (badCalls[0] !== undefined)
    return `${badCalls.length} of ${requests} calls failed, such as with the status ${describeGrpcStatus(badCalls[0])}`;

  const count = (name: string): number =>
    numberIn(stdout, new RegExp(`^(?:requests|status codes):.* (\\d+) ${name}`, "m"));
  if (Number.isNaN(count("errored"))) return `h2load gave no rate (${quote(stderr)})`;
  const refused = status === undefined ? count("4xx") + count("5xx") : 0;
  if (refused > 0) return `${refused} of ${requests} replies had a status of 400 or above`;
  const good = status !== undefined && status >= 400 ? count("4xx") - count("errored") : count("succeeded");
  if (good !== requests)
    return `${requests - Math.max(0, good)} of ${requests} requests met a closed stream or connection. ${BROKEN}`;
  const perSecond = numberIn(stdout, /^finished in .*, ([\d.]+) req\/s/m);
  const bodyBytes = numberIn(stdout, /^traffic: .*\((\d+)\) data/m);
  return perSecond > 0 && bodyBytes >= 0 ? { perSecond, bodyBytes } : "h2load gave no rate";
}

export function h2load({ server, connections, request, bodyFd, status }: H2loadPlan): Tool<H2loadFigures> {
  return {
    connections,
    batch: connections * STREAMS,
    call: (requests) => ({
      command: [
        [
          "/bin/sh",
          "-c",
          SCRIPT,
          `${status}`,
          requireBuilt(hiddenArgsPath, "The library that hides arguments"),
        ],
        [requireTool("h2load"), `http://${server}${request.path}`],
        [`--requests=${requests}`, `--clients=${connections}`, `--max-concurrent-streams=${STREAMS}`],
        // It cannot read an empty file.
        request.body.length > 0 ? [`--data=${descriptorPath(FIRST_EXTRA_FD)}`] : [],
        status === undefined ? [] : ["--verbose"],
      ].flat(),
      input: Object.entries(request.headers)
        .map(([name, value]) => `${name}: ${value}\n`)
        .join(""),
      extra: [bodyFd],
    }),
    read: (finished, requests) => readH2load(finished, requests, status),
  };
}
