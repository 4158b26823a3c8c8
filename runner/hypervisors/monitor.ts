/**
 * QEMU's monitor, in its JSON protocol (QMP). It tells when QEMU has paused a guest, which would otherwise look idle,
 * and how many instructions a counted guest has executed.
 */
import { createInterface } from "node:readline";
import type { Duplex } from "node:stream";
import { z } from "zod";

const Message = z.object({
  event: z.string().optional(),
  id: z.int().optional(),
  return: z.object({ status: z.string().optional(), icount: z.number().optional() }).optional(),
});
type Message = z.infer<typeof Message>;

/** The run states before and after a guest's life, and the one during it. */
const ORDINARY_STATES = ["prelaunch", "running", "shutdown"];
const PAUSE_EVENTS = ["STOP", "SUSPEND"];
/** The state of a guest that has written to the pvpanic device. */
export const PAUSED_BY_GUEST = "guest-panicked";

export class Monitor {
  readonly #socket: Duplex;
  readonly #pending = new Map<number, (reply: Message["return"]) => void>();
  #nextId = 0;

  /** `onPause` is given QEMU's name for the state, such as `internal-error`. */
  constructor(socket: Duplex, onPause: (state: string) => void) {
    this.#socket = socket;
    const checkState = async (): Promise<void> => {
      const { status = "running" } = (await this.#execute("query-status")) ?? {};
      // Only the command `stop` leads to "paused".
      if (![...ORDINARY_STATES, "paused"].includes(status)) onPause(status);
    };
    createInterface({ input: socket })
      // A QEMU that is killed may reset the socket. Its exit is reported elsewhere.
      .on("error", () => {})
      .on("line", (line) => {
        const { event = "", id = -1, return: reply } = parse(line);
        if (PAUSE_EVENTS.includes(event)) void checkState();
        this.#pending.get(id)?.(reply);
        this.#pending.delete(id);
      });
    socket.on("close", () => {
      for (const settle of this.#pending.values()) settle(undefined);
    });
    // Events begin only after the first command, and the guest may have been paused by then.
    void this.#execute("qmp_capabilities");
    void checkState();
  }

  pressPowerButton(): void {
    void this.#execute("system_powerdown");
  }

  /** The guest's clock stops too. */
  async pause(): Promise<void> {
    await this.#execute("stop");
  }

  /** Later commands find it there. */
  add(command: "netdev_add" | "object-add", properties: object): void {
    void this.#execute(command, properties);
  }

  async setProperty(object: string, property: string, value: string | number): Promise<void> {
    await this.#execute("qom-set", { path: `/objects/${object}`, property, value });
  }

  async resume(): Promise<void> {
    await this.#execute("cont");
  }

  /** Of all vCPUs, since the reset. It is exact while they are idle or paused, and lags a little while they run. */
  async instructions(): Promise<number | undefined> {
    return (await this.#execute("query-replay"))?.icount;
  }

  /** Gives nothing if QEMU refuses the command or has gone. */
  #execute(command: string, args?: object): Promise<Message["return"]> {
    const id = this.#nextId++;
    return new Promise((resolve) => {
      this.#pending.set(id, resolve);
      this.#socket.write(
        `${JSON.stringify({ execute: command, arguments: args, id })}\n`,
        (error) => error && resolve(undefined),
      );
    });
  }
}

/** The last line of a QEMU that was killed may be cut short. */
function parse(line: string): Message {
  try {
    return Message.parse(JSON.parse(line));
  } catch {
    return {};
  }
}
