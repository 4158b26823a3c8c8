/** HTTP/1.1, which a server is taken to speak until it shows otherwise. */
import { describeStatus } from "../http/mix.ts";
import { goodStatuses, type HttpRequest, methodOf, type Reply, send } from "../http/request.ts";
import type { Fault, Protocol } from "./protocol.ts";

export function judge(reply: Reply, request: HttpRequest): Reply | Fault {
  const { status } = reply;
  const [least, greatest] = goodStatuses(request);
  // A server that is still starting may well say 503.
  if (status < least || status > greatest)
    return { text: `the status was ${describeStatus(status, request)}`, isFinal: status < 500, status };
  if (reply.body.includes(request.expect ?? "")) return reply;
  return {
    text: `the body lacked the expected text ${JSON.stringify(request.expect)}`,
    isFinal: true,
    status,
  };
}

export const http: Protocol = {
  title: "HTTP",
  async ask(socket, request, timeoutMs) {
    try {
      return judge(await send(socket, request, timeoutMs), request);
    } catch (error) {
      if (!(error as NodeJS.ErrnoException).code?.startsWith("HPE_")) throw error;
      return { text: "the reply was not HTTP", isFinal: true };
    }
  },
  describe: (request) => `${methodOf(request)} ${request.path}`,
  remedy: "Set the port, path and request to ones that the program serves over plain HTTP.",
};
