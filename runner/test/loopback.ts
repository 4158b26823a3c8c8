import { once } from "node:events";
import { connect } from "node:net";
import { runChild } from "../../host/child.ts";
import { GuestConsole } from "../guest/console.ts";
import { Secrets } from "../guest/secrets.ts";

/** Stands for a guest whose server is on this machine's loopback. */
export const guest = {
  target: {},
  offers: () => false,
  address: "127.0.0.1",
  console: new GuestConsole({}, new Secrets()),
  launchedAtMs: performance.now(),
  stopped: new AbortController().signal,
  run: runChild,
  started: async () => {},
  throwIfStopped() {},
  async connect(port) {
    const socket = connect(port, "127.0.0.1");
    await once(socket, "connect");
    return socket;
  },
};
