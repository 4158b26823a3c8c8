/** Ports on the host's loopback that lead into a guest's namespace. */
import { once } from "node:events";
import { createServer, type Server, type Socket } from "node:net";
import { UnikilnError } from "../core/errors.ts";
import type { Guest } from "./guest/guest.ts";

export interface Forward {
  host: number;
  guest: number;
}

const LOOPBACK = "127.0.0.1";

export class Forwarder {
  readonly #servers: Server[] = [];
  readonly #sockets = new Set<Socket>();
  #attach: (guest: Guest) => void = () => {};
  /** A client that comes early waits for the program's start. */
  readonly #guest = new Promise<Guest>((resolve) => {
    this.#attach = resolve;
  });

  async listen({ host, guest }: Forward): Promise<void> {
    const options = { allowHalfOpen: true, noDelay: true };
    const server = createServer(options, (client) =>
      this.#relay(client, guest).catch(() => client.destroy()),
    );
    this.#servers.push(server.listen(host, LOOPBACK));
    await once(server, "listening").catch((cause: NodeJS.ErrnoException) => {
      const why = cause.code === "EADDRINUSE" ? "is in use" : `cannot be opened (${cause.code})`;
      throw new UnikilnError("invalid_config", `Port ${host} ${why}. Choose another host port.`, { cause });
    });
  }

  attach(guest: Guest): void {
    this.#attach(guest);
  }

  close(): void {
    for (const server of this.#servers) server.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  async #relay(client: Socket, port: number): Promise<void> {
    this.#track(client);
    const server = await (await this.#guest).connect(port);
    this.#track(server);
    if (client.destroyed) return void server.destroy();
    server.allowHalfOpen = true;
    client.pipe(server.setNoDelay()).pipe(client);
    client.on("error", () => server.destroy());
    server.on("error", () => client.destroy());
  }

  #track(socket: Socket): void {
    this.#sockets.add(socket);
    socket.on("error", () => {}).on("close", () => this.#sockets.delete(socket));
  }
}
