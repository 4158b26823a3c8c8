// For tests that reach a guest of `runImage` through a published port.
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { text } from "node:stream/consumers";
import { runImage } from "../index.ts";
import { Stopper } from "../run/stopper.ts";
import { PORT } from "./fixtures.ts";

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** What visits.c replies. */
export async function visit(port, socket = connect(port, "127.0.0.1")) {
  socket.write("GET / HTTP/1.0\r\n\r\n");
  return JSON.parse((await text(socket)).split("\r\n\r\n")[1]);
}

/** Runs an image or a snapshot with its port published, and stops it after `work`. Gives the run's outcome. */
export async function whileServing(options, work) {
  const [port, stopper, state] = [await freePort(), new Stopper(), { isAsleep: false, sleeps: 0 }];
  let onStart = (_) => {};
  const started = new Promise((resolve) => {
    onStart = resolve;
  });
  const run = runImage({
    forwards: [{ host: port, guest: PORT }],
    timeoutSeconds: 100,
    wantsAgent: true,
    ...stopper.signals,
    onStart,
    onSleep: (isAsleep) => Object.assign(state, { isAsleep, sleeps: state.sleeps + Number(isAsleep) }),
    ...options,
  });
  try {
    await work({ port, state, running: await Promise.race([started, run]) });
  } finally {
    stopper.stop(20);
    await run.catch(() => {});
  }
  return run;
}
