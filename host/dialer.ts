/**
 * TCP connections from this process into a namespace. A socket stays in the namespace where it was made,
 * so a helper inside makes each one and hands it over. No byte passes through the helper.
 */
import type { Socket } from "node:net";
import { UnikilnError } from "../core/errors.ts";
import { type Child, drain, firstOutput, nodeScript, startChild } from "./child.ts";
import type { Reply } from "./dialer-helper.mjs";
import type { Namespace } from "./namespace.ts";

const START_TIMEOUT_MS = 30_000;

export class Dialer {
  readonly #helper: Child;
  readonly #pending = new Map<number, (outcome: Socket | Error) => void>();
  #nextId = 0;

  private constructor(helper: Child) {
    this.#helper = helper;
    helper.process.on("message", ({ id, error }: Reply, socket) => {
      this.#pending.get(id)?.((socket as Socket | undefined) ?? new Error(error));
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
    const id = this.#nextId++;
    return new Promise((resolve, reject) => {
      const settle = (outcome: Socket | Error): void => {
        this.#pending.delete(id);
        if (outcome instanceof Error) reject(outcome);
        else resolve(outcome);
      };
      this.#pending.set(id, settle);
      this.#helper.process.send({ id, host, port, timeoutMs }, (error) => error && settle(error));
    });
  }

  async close(): Promise<void> {
    await this.#helper.kill();
  }
}
