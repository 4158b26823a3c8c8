/** Servers on this machine's loopback, real ones and ones that misbehave to order. Each ends with its test. */
import { once } from "node:events";
import { chownSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer as createHttp2Server } from "node:http2";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { runChecked, startChild } from "../../host/child.ts";
import { catalogDir } from "../../host/paths.ts";
import { requireTool } from "../../host/tools.ts";

const NOBODY = 65534;
/** Neither PostgreSQL nor memcached runs as root. */
const USER = process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY } : {};

/** Gives the port. */
export async function listen(server) {
  const sockets = [];
  server.on("connection", (socket) => sockets.push(socket.on("error", () => {})));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return server.address().port;
}

/** `commandFor` gets a free port, which is returned at once: the server may not be listening yet. */
async function start(commandFor, options = {}) {
  const placeholder = createServer();
  const port = await listen(placeholder);
  await once(placeholder.close(), "close");
  const child = startChild(commandFor(port), { ...options, stdout: "ignore", stderr: "ignore" });
  onTestFinished(() => child.stop("SIGINT"));
  return port;
}

export function startRedis(...args) {
  return start((port) => [
    requireTool("redis-server"),
    "--bind",
    "127.0.0.1",
    "--port",
    `${port}`,
    "--save",
    "",
    ...args,
  ]);
}

export function startMemcached(...args) {
  const program = join(catalogDir, "memcached", "memcached");
  return start((port) => [program, "--listen=127.0.0.1", `--port=${port}`, "--user=nobody", ...args]);
}

/** It has only the database `postgres`, and wants a password. */
export async function startPostgres(user, password) {
  const cwd = mkdtempSync(join(tmpdir(), "unikiln-postgres-"));
  onTestFinished(() => rmSync(cwd, { recursive: true, force: true }));
  if (USER.uid) chownSync(cwd, NOBODY, NOBODY);
  writeFileSync(join(cwd, "password"), password);
  const initdb = [
    requireTool("initdb"),
    "data",
    "-U",
    user,
    "--pwfile=password",
    "--auth=scram-sha-256",
    "--no-sync",
  ];
  await runChecked([...initdb, "--locale=C"], { cwd, ...USER });
  const server = [requireTool("postgres"), "-D", "data", "-h", "127.0.0.1", "-k", "", "-F"];
  return start((port) => [...server, "-p", `${port}`], { cwd, ...USER });
}

/** `respond` gets each stream once its body has come, with its headers, its body and its number from 1. */
export function serveHttp2(respond) {
  let count = 0;
  const server = createHttp2Server().on("stream", (stream, headers) => {
    const chunks = [];
    stream.on("error", () => {}).on("data", (chunk) => chunks.push(chunk));
    stream.on(
      "end",
      () => stream.destroyed || respond(stream, { headers, body: Buffer.concat(chunks), number: ++count }),
    );
  });
  return listen(server);
}

const GRPC = { ":status": 200, "content-type": "application/grpc" };

/** Ends a gRPC call with headers, perhaps a message, and trailers. */
export function endCall(stream, status, message) {
  stream.respond(GRPC, { waitForTrailers: true });
  stream.on("wantTrailers", () => stream.sendTrailers({ "grpc-status": status }));
  stream.end(message && Buffer.from([0, 0, 0, 0, message.length, ...Buffer.from(message)]));
}

/** Refuses a gRPC call in one block of headers. */
export function refuseCall(stream, status, words = "") {
  stream.respond(
    { ...GRPC, "grpc-status": status, "grpc-message": encodeURIComponent(words) },
    { endStream: true },
  );
}
