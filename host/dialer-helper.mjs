// Runs inside a network namespace for dialer.ts: makes each connection that it is asked for, and hands the socket over.
import { connect } from "node:net";

/** @typedef {{ id: number, host: string, port: number, timeoutMs: number }} Request */
/** @typedef {{ id: number, error?: string }} Reply Without an error, it comes with the socket. */

process.on("message", (/** @type {Request} */ { id, host, port, timeoutMs }) => {
  // The socket is paused so that this process reads none of what a server sends first.
  const socket = connect({ host, port, timeout: timeoutMs }).pause();
  socket.on("timeout", () => socket.destroy(new Error("connect ETIMEDOUT")));
  socket.on("error", (error) => process.send?.({ id, error: error.message }));
  socket.on("connect", () => process.send?.({ id }, socket.setTimeout(0)));
});
console.log("ready");
