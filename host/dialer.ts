/**
 * Sockets of this process that lie in another network namespace. A socket stays in the namespace where it was made,
 * so a helper inside makes each one and hands it over. No byte passes through the helper.
 */
import type { Socket as UdpSocket } from "node:dgram";
import type { Server, Socket } from "node:net";
import { UnikilnError } from "../core/errors.ts";
import { type Child, drain, firstOutput, nodeScript, startChild } from "./child.ts";
import type { Reply, Request } from "./dialer-helper.mjs";
import type { Namespace } from "./namespace.ts";

const START_TIMEOUT_MS = 30_000;

export class Dialer {
  readonly #helper: Child;
  readonly #pending = new Map<number, (outcome: unknown) => void>();
  #nextId = 0;

  private constructor(helper: Child) {
    this.#helper = helper;
    helper.process.on("message", ({ id, error }: Reply, socket) => {
      this.#pending.get(id)?.(socket ?? new Error(error));
    });
    void helper.exited.then(() => {
      for (const settle of this.#pending.values()) settle(new Error("the guest's network is closed"));
    });
  }

  static async start(namespace: Namespace): Promise<Dialer> {
    const command = nodeScript(new URL("./dialer-helper.mjs", import.meta.url));
    const helper = startChild(namespace.enter(command), { env: {}, extra: ["ipc"] });
    const errors = drain(helper.stderr);
    if (await firstOutput(helper, START_TIMEOUT_MS)) return new Dialer(helper);
    throw new UnikilnError("internal", `The guest's network cannot be reached: ${(await errors).trim()}`);
  }

  /** Rejects with a plain `Error` if the connection is refused or not made in time. */
  connect(host: string, port: number, timeoutMs: number): Promise<Socket> {
    return this.#ask({ job: "connect", host, port, timeoutMs });
  }

  listen(host: string, port: number): Promise<Server> {
    return this.#ask({ job: "listen", host, port });
  }

  /** By default, on any address and a free port. */
  bind(host = "0.0.0.0", port = 0): Promise<UdpSocket> {
    return this.#ask({ job: "bind", host, port });
  }

  #ask<Made>(request: Omit<Request, "id">): Promise<Made> {
    const id = this.#nextId++;
    return new Promise((resolve, reject) => {
      const settle = (outcome: unknown): void => {
        this.#pending.delete(id);
        if (outcome instanceof Error) reject(outcome);
        else resolve(outcome as Made);
      };
      this.#pending.set(id, settle);
      this.#helper.process.send({ id, ...request }, (error) => error && settle(error));
    });
  }

  async close(): Promise<void> {
    await this.#helper.kill();
  }
}
