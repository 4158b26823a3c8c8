/**
 * Requests over HTTP/2, and gRPC calls, from h2load. It does not look at bodies. So the runner checks
 * some replies whole, before and after the load, and holds the bytes that h2load counted against those.
 */
import type { RunSettings } from "../../core/config.ts";
import { UnikilnError } from "../../core/errors.ts";
import { shareBytes } from "../../host/sandbox.ts";
import { answerOf } from "../answers.ts";
import { Bursts, loadFailure } from "../generators/bursts.ts";
import { h2load, h2loadVersion } from "../generators/h2load.ts";
import type { Guest } from "../guest/guest.ts";
import { isVaried } from "../http/mix.ts";
import { attempt, awaitAnswer } from "../http/probe.ts";
import type { Reply } from "../http/request.ts";
import { grpcRequestOf, HEALTH_CHECK } from "../protocols/grpc.ts";
import { http2RequestOf } from "../protocols/http2.ts";
import { isFault } from "../protocols/protocol.ts";
import { requestOf } from "../workload.ts";
import { REQUEST_RATE } from "./http.ts";
import { type Client, loadSuite, RATE } from "./load-suite.ts";
import { type MetricSpec, type Suite, servedBy, type Workload } from "./suite.ts";

const STANDARD_CONNECTIONS = 6;
const CHECKED_REPLIES = 20;

const CALL_RATE: MetricSpec = { name: "calls_per_second", label: "calls per second", ...RATE };
const UNCHECKED =
  "The replies vary in size, and h2load does not read them, so only those before and after the load were checked whole.";

async function checkedReplies(guest: Guest, workload: Workload): Promise<Reply[]> {
  const { endpoint, timeoutSeconds } = servedBy(workload);
  const replies: Reply[] = [];
  while (replies.length < CHECKED_REPLIES) {
    const outcome = await attempt(guest, endpoint, timeoutSeconds * 1000, timeoutSeconds * 1000);
    guest.throwIfStopped();
    if (!outcome || isFault(outcome))
      throw loadFailure(guest, `after it, ${outcome?.text ?? "the port was closed"}`);
    replies.push(outcome);
  }
  return replies;
}

async function connect(guest: Guest, workload: Workload): Promise<Client> {
  const { endpoint, timeoutSeconds } = servedBy(workload);
  const { connections = STANDARD_CONNECTIONS } = workload.settings;
  const isGrpc = endpoint.protocol === "grpc";
  const first = await awaitAnswer(guest, endpoint, timeoutSeconds);
  const request = isGrpc ? grpcRequestOf(endpoint) : http2RequestOf(endpoint);
  const bodyFd = guest.own(await shareBytes(request.body)).fd;
  const server = `${guest.address}:${endpoint.port}`;
  const status = isGrpc ? 200 : endpoint.status;
  const load = new Bursts(guest, workload, h2load({ server, connections, request, bodyFd, status, isGrpc }));
  return {
    ...load.asClient((isGrpc ? CALL_RATE : REQUEST_RATE).name),
    firstAnswerAtMs: first.atMs,
    async finish() {
      const checked = [first, ...(await checkedReplies(guest, workload))];
      const meanBytes = load.done.reduce((sum, { bodyBytes }) => sum + bodyBytes, 0) / load.operations;
      if (checked.every(({ digest }) => digest === first.digest) && meanBytes !== first.bytes) {
        const mean = +meanBytes.toFixed(4);
        throw loadFailure(
          guest,
          `a good reply has ${first.bytes} bytes, but those under load had ${mean} on average`,
        );
      }
      const isUnchecked = meanBytes !== first.bytes && endpoint.expect !== undefined;
      return {
        output: load.output,
        answers: [first, ...checked.slice(-1)].map((reply) => answerOf(reply, guest.console)),
        warnings: isUnchecked ? [UNCHECKED] : [],
      };
    },
  };
}

function prepare(settings: RunSettings): RunSettings {
  if (!isVaried(requestOf(undefined, settings))) return settings;
  const cause = "h2load sends one fixed request, so it takes no mix of requests and no placeholders.";
  throw new UnikilnError("invalid_config", `${cause} Give one request, or a client of your own with --load.`);
}

const SHARED = {
  isDefault: true,
  connect,
  versions: async () => ({ h2load: await h2loadVersion() }),
};

export const http2: Suite = loadSuite({
  ...SHARED,
  protocol: "http2",
  operation: "request",
  metrics: [REQUEST_RATE],
  prepare,
});

export const grpc: Suite = loadSuite({
  ...SHARED,
  protocol: "grpc",
  operation: "call",
  metrics: [CALL_RATE],
  standardPath: HEALTH_CHECK,
  claims: ({ message, load }) => message !== undefined && load === undefined,
  prepare(settings) {
    if (settings.body === undefined && settings.requests === undefined) return prepare(settings);
    const remedy = "Give its method as --path, and its request as --message, in base64.";
    throw new UnikilnError(
      "invalid_config",
      `A gRPC call has no body of text, and no mix of requests. ${remedy}`,
    );
  },
});
