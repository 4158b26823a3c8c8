/** Ports on the host that lead into a guest's namespace. They may outlive one guest, and then lead to the next. */
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer, isIPv6 } from "node:net";
import { invalidConfig } from "../core/errors.ts";
import type { Guest } from "./guest/guest.ts";
import { Relays } from "./run/relays.ts";

export interface Forward {
  /** By default, the loopback's. */
  address?: string;
  host: number;
  guest: number;
  /** By default, TCP. */
  protocol?: "tcp" | "udp";
}

export const LOOPBACK = "127.0.0.1";

/** As `docker ps` shows it. */
export function describeForward({ address = LOOPBACK, host, guest, protocol = "tcp" }: Forward): string {
  return `${isIPv6(address) ? `[${address}]` : address}:${host}->${guest}/${protocol}`;
}

function explain({ address, host }: Forward, code: string | undefined): string {
  if (code === "EADDRNOTAVAIL")
    return `This machine has no address ${address}. Name one of its own, or 0.0.0.0.`;
  const why = code === "EADDRINUSE" ? "is in use" : `cannot be opened (${code})`;
  return `Port ${host} ${why}. Choose another host port.`;
}

/** It emits `demand` for each client that comes while there is no guest. That client waits for one. */
export class Forwarder extends Relays {
  #guest: Guest | undefined;
  readonly #waiting: ((guest: Guest) => void)[] = [];

  async listen(forward: Forward): Promise<void> {
    const { address = LOOPBACK, host, guest: port } = forward;
    const refuse = (error: NodeJS.ErrnoException): never => {
      throw invalidConfig(explain(forward, error.code));
    };
    // With `ipv6Only`, [::] and 0.0.0.0 can both be published.
    const ipv6Only = isIPv6(address);
    if (forward.protocol === "udp") {
      const socket = createSocket({ type: ipv6Only ? "udp6" : "udp4", ipv6Only });
      this.serveDatagrams(socket, async () => {
        const guest = await this.#reach();
        return { socket: await guest.dialer.bind(), address: guest.address, port };
      });
      await once(socket.bind(host, address), "listening").catch(refuse);
    } else {
      const server = createServer();
      this.serve(server, async () => (await this.#reach()).connect(port));
      await once(server.listen({ port: host, host: address, ipv6Only }), "listening").catch(refuse);
    }
  }

  attach(guest: Guest): void {
    this.#guest = guest;
    for (const resume of this.#waiting.splice(0)) resume(guest);
  }

  detach(): void {
    this.#guest = undefined;
    this.forgetFlows();
  }

  async #reach(): Promise<Guest> {
    return (
      this.#guest ??
      new Promise((resolve) => {
        this.#waiting.push(resolve);
        this.emit("demand");
      })
    );
  }
}
