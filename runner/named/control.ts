/**
 * The socket in a named guest's folder, by which other commands reach its keeper. A connection carries one request:
 * a `stop`, or the frames of one job, which the keeper passes to the guest's agent.
 */
import { once } from "node:events";
import { rmSync } from "node:fs";
import { connect, createServer, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { UnikilnError } from "../../core/errors.ts";
import {
  encodeFrame,
  FRAME,
  type Frame,
  failedExit,
  frameReader,
  type Line,
  numberIn,
  numbers,
  type OpenLine,
} from "../channel/frames.ts";
import type { Closable } from "../companions/service.ts";
import type { Inside } from "../run/session.ts";
import type { NamedGuest } from "./store.ts";

export interface Controls {
  stop(graceSeconds: number): void;
  /** The way into the guest, or in a sentence why there is none. */
  inside(): Inside | string;
}

const SOCKET = "control";
const RETRY_MS = 100;
/** For a killed program's volumes to be written out, and then for the hypervisor to be ended. */
const STOP_SLACK_SECONDS = 90;

function serveOne(socket: Socket, controls: Controls): void {
  let line: Line | undefined;
  const reply = ({ kind, body }: Frame): void => {
    if (socket.writable) socket.write(encodeFrame(kind, 0, body));
    if (kind === FRAME.exit) socket.end();
  };
  const accept = ({ kind, body }: Frame): void => {
    if (line) return void line.send(kind, body);
    if (kind === FRAME.stop) return void controls.stop(numberIn(body));
    if (kind !== FRAME.open) return;
    const inside = controls.inside();
    if (typeof inside === "string") return void reply(failedExit(inside));
    const request = inside.complete(JSON.parse(body.toString()));
    line = inside.open(reply);
    line.send(kind, Buffer.from(JSON.stringify(request)));
  };
  const read = frameReader(accept);
  socket.on("error", () => {}).on("close", () => line?.send(FRAME.close));
  socket.on("data", (chunk) => {
    try {
      read(chunk);
    } catch {
      socket.destroy();
    }
  });
}

export async function serveControls(guest: NamedGuest, controls: Controls): Promise<Closable> {
  rmSync(guest.path(SOCKET), { force: true });
  // A client that does not read must not keep the keeper alive.
  const server = createServer((socket) => serveOne(socket.unref(), controls));
  await once(server.listen(guest.path(SOCKET)), "listening");
  return { close: async () => server.close() };
}

/** `undefined` if the guest has no keeper. One that has just started may not be listening yet. */
async function reach(guest: NamedGuest): Promise<Socket | undefined> {
  for (;;) {
    const socket = connect(guest.path(SOCKET));
    if (await once(socket, "connect").catch(() => false)) return socket.on("error", () => {});
    if (!(await guest.isKept())) return undefined;
    await sleep(RETRY_MS);
  }
}

/** Returns once it has stopped, if it ran. */
export async function stopGuest(guest: NamedGuest, graceSeconds: number): Promise<void> {
  const socket = await reach(guest);
  if (!socket) return;
  socket.end(encodeFrame(FRAME.stop, 0, numbers(graceSeconds))).resume();
  const isKept = await guest.isKept(graceSeconds + STOP_SLACK_SECONDS).finally(() => socket.destroy());
  if (!isKept) return;
  const { pid } = await guest.state();
  throw new UnikilnError("internal", `${guest.name} has not stopped. To end it, kill process ${pid}.`);
}

/** For one `Job` in the guest. */
export async function lineInto(guest: NamedGuest): Promise<OpenLine> {
  const socket = await reach(guest);
  if (!socket) {
    const remedy = `Start it with \`unikiln start ${guest.name}\`.`;
    throw new UnikilnError("conflict", `${guest.name} is not running. ${remedy}`);
  }
  return (receive) => {
    socket.on("data", frameReader(receive)).on("close", () => receive(failedExit("the guest has stopped")));
    return {
      send(kind, body) {
        if (kind === FRAME.close) socket.destroy();
        else if (socket.writable) socket.write(encodeFrame(kind, 0, body));
      },
    };
  };
}
