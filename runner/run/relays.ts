/** Carries TCP connections and UDP datagrams between sockets that lie in different network namespaces. */
import type { Socket as UdpSocket } from "node:dgram";
import { EventEmitter } from "node:events";
import type { Server, Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

/** A socket for one sender's datagrams, and where they go. */
export interface UdpRoute {
  socket: UdpSocket;
  address: string;
  port: number;
}

interface Flow {
  route: Promise<UdpRoute | undefined>;
  expiry: NodeJS.Timeout;
}

/** As in Docker's own proxy. */
const FLOW_IDLE_MS = 90_000;
const MAX_FLOWS = 1024;
const DRAIN = { everyMs: 20, patienceMs: 2000 };

export class Relays extends EventEmitter<{ idle: []; demand: []; datagram: [] }> {
  readonly #listeners: (Server | UdpSocket)[] = [];
  readonly #clients = new Set<Socket>();
  /** By the listener's port and the sender. The one that was used last comes last. */
  readonly #flows = new Map<string, Flow>();

  /** How many TCP clients are connected. `idle` is emitted when the last one leaves. */
  get open(): number {
    return this.#clients.size;
  }

  serve(server: Server, dial: () => Promise<Socket>): void {
    this.#listeners.push(server.on("error", () => {}));
    server.on("connection", (client) => this.#relay(client, dial).catch(() => client.destroy()));
  }

  /** Each sender gets a route of its own, so that replies find their way back. */
  serveDatagrams(listener: UdpSocket, dial: () => Promise<UdpRoute>): void {
    const prefix = this.#listeners.push(listener.on("error", () => {}));
    listener.on("message", async (datagram, { address, port }) => {
      const key = `${prefix} ${address} ${port}`;
      const flow =
        this.#flows.get(key) ?? this.#startFlow(key, dial, (reply) => listener.send(reply, port, address));
      this.#flows.delete(key);
      this.#flows.set(key, flow);
      flow.expiry.refresh();
      this.emit("datagram");
      const route = await flow.route;
      if (this.#flows.get(key) === flow) route?.socket.send(datagram, route.port, route.address);
    });
  }

  /** Waits until each client has been given all that its server sent, for as long as some of them make progress. */
  async drain(signal: AbortSignal): Promise<void> {
    for (let [sent, idleMs] = [0, 0]; idleMs < DRAIN.patienceMs && !signal.aborted; ) {
      const unfinished = [...this.#clients].filter((client) => !client.writableFinished);
      if (unfinished.length === 0) return;
      const total = unfinished.reduce((sum, client) => sum + client.bytesWritten, 0);
      [sent, idleMs] = [total, total === sent ? idleMs + DRAIN.everyMs : 0];
      await sleep(DRAIN.everyMs);
    }
  }

  /** Ends every connection, and goes on listening. */
  hangUp(): void {
    for (const client of this.#clients) client.destroy();
    this.forgetFlows();
  }

  forgetFlows(): void {
    for (const key of [...this.#flows.keys()]) this.#endFlow(key);
  }

  async close(): Promise<void> {
    this.hangUp();
    for (const listener of this.#listeners.splice(0)) listener.close();
  }

  async #relay(client: Socket, dial: () => Promise<Socket>): Promise<void> {
    this.#clients.add(client.on("error", () => {}));
    client.allowHalfOpen = true;
    client.on("close", () => this.#clients.delete(client) && this.open === 0 && this.emit("idle"));
    const server = (await dial()).on("error", () => client.destroy());
    if (client.destroyed) return void server.destroy();
    server.allowHalfOpen = true;
    client.setNoDelay().pipe(server.setNoDelay()).pipe(client);
    // A client that has closed cleanly may have left bytes for the server.
    client.on("close", () =>
      client.readableEnded && !client.errored ? server.destroySoon() : server.destroy(),
    );
  }

  #startFlow(key: string, dial: () => Promise<UdpRoute>, reply: (datagram: Buffer) => void): Flow {
    const [oldest] = this.#flows.keys();
    if (oldest && this.#flows.size >= MAX_FLOWS) this.#endFlow(oldest);
    const expiry = setTimeout(() => this.#endFlow(key), FLOW_IDLE_MS);
    const listen = (route: UdpRoute): UdpRoute => {
      route.socket.on("error", () => {});
      route.socket.on("message", (datagram) => {
        if (this.#flows.get(key)?.expiry !== expiry) return;
        expiry.refresh();
        this.emit("datagram");
        reply(datagram);
      });
      return route;
    };
    return { expiry, route: dial().then(listen, () => void this.#endFlow(key)) };
  }

  #endFlow(key: string): void {
    const flow = this.#flows.get(key);
    this.#flows.delete(key);
    clearTimeout(flow?.expiry);
    void flow?.route.then((route) => route?.socket.close());
  }
}
