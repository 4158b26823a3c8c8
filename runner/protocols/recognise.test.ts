/** Recognition, against servers on loopback. No guest is booted. */
import { createServer as createHttpServer } from "node:http";
import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { discover } from "../discover.ts";
import { guest } from "../test/loopback.ts";
import {
  endCall,
  listen,
  refuseCall,
  serveHttp2,
  startMemcached,
  startPostgres,
  startRedis,
} from "../test/servers.ts";
import { recognise } from "./recognise.ts";

async function recognised(starting, request = {}, timeoutSeconds = 60) {
  const fresh = { ...guest, launchedAtMs: performance.now() };
  return recognise(fresh, { port: await starting, path: "/", ...request }, timeoutSeconds);
}

test.each([
  ["http", () => listen(createHttpServer((_, reply) => reply.end()))],
  ["http2", () => serveHttp2((stream) => stream.respond({}, { endStream: true }))],
  ["grpc", () => serveHttp2((stream) => endCall(stream, 0, "well"))],
  ["redis", startRedis],
  ["memcached", startMemcached],
  ["postgres", () => startPostgres("someone", "unknown")],
])("a server of %s is recognised", async (protocol, start) => {
  expect(await recognised(start())).toBe(protocol);
});

test("a gRPC server with no health service needs a method, and says so", async () => {
  const port = await serveHttp2((stream, { headers }) =>
    headers[":path"] === "/shop.Till/Pay"
      ? endCall(stream, 0, "paid")
      : refuseCall(stream, 12, "no such service"),
  );
  expect(await recognised(port, { path: "/shop.Till/Pay" })).toBe("grpc");
  await expect(recognised(port)).rejects.toThrow(
    /Health\/Check .* 12 \(UNIMPLEMENTED\), "no such service".*--path/,
  );
});

test("an HTTP server that is still starting is waited for, and sent nothing else", async () => {
  let [requests, others] = [0, 0];
  const server = createHttpServer((_, reply) => reply.writeHead(++requests < 3 ? 503 : 200).end());
  expect(await recognised(listen(server.on("clientError", () => others++)))).toBe("http");
  expect(others).toBe(0);
});

test("a wrong path is reported as such", async () => {
  const server = createHttpServer((_, reply) => reply.writeHead(404).end());
  await expect(recognised(listen(server))).rejects.toThrow(/GET \/ .* 404\. Set the port, path/);
});

test("a Redis that wants a password is told so", async () => {
  await expect(recognised(startRedis("--requirepass", "word"), {}, 2)).rejects.toThrow(/NOAUTH.*no password/);
});

test.each([
  ["greets first", (socket) => socket.end("SSH-2.0-OpenSSH_9.2\r\n")],
  ["hangs up", (socket) => socket.destroy()],
  ["echoes", (socket) => socket.pipe(socket)],
])("for an unknown server that %s, the error points to --load", async (_, serve) => {
  await expect(recognised(listen(createServer(serve)), {}, 0.5)).rejects.toMatchObject({
    code: "bad_response",
    message: expect.stringContaining("--load COMMAND"),
  });
});

test("of two ports, the one that speaks HTTP is chosen, even if it answers later", async () => {
  const other = await serveHttp2((stream) => endCall(stream, 0, "well"));
  const port = await listen(createHttpServer((_, reply) => setTimeout(() => reply.end(), 300)));
  const listening = {
    ...guest,
    launchedAtMs: performance.now(),
    machine: { networked: true },
    console: { reports: [other, port].map((it) => ({ event: "listen", address: "0.0.0.0", port: it })) },
    started: async () => ({ atMs: performance.now() }),
    until: (_, ms) => sleep(ms),
  };
  const found = await discover(listening, { request: { path: "/" }, timeoutSeconds: 60, mayEnd: true });
  expect(found).toEqual({ port, protocol: "http" });
});
