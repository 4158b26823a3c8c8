// Runs inside a network namespace for dialer.ts: makes each socket that it is asked for, and hands it over.
import { createSocket } from "node:dgram";
import { connect, createServer } from "node:net";

/** @typedef {{ id: number, job: "connect" | "listen" | "bind", host: string, port: number, timeoutMs?: number }} Request */
/** @typedef {{ id: number, error?: string }} Reply Without an error, it comes with the socket. */

process.on("message", (/** @type {Request} */ { id, job, host, port, timeoutMs }) => {
  const fail = (/** @type {Error} */ error) => process.send?.({ id, error: error.message });
  if (job === "connect") {
    // The socket is paused so that this process reads none of what a server sends first.
    const socket = connect({ host, port, timeout: timeoutMs }).pause();
    socket.on("timeout", () => socket.destroy(new Error("connect ETIMEDOUT")));
    socket.on("error", fail);
    socket.on("connect", () => process.send?.({ id }, socket.setTimeout(0)));
    return;
  }
  // Node closes a connection that it has handed over, but not these.
  const socket = job === "listen" ? createServer().listen(port, host) : createSocket("udp4").bind(port, host);
  socket.on("error", fail);
  socket.on("listening", () => process.send?.({ id }, socket, () => socket.close()));
});
console.log("ready");
