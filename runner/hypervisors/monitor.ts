/**
 * QEMU's monitor, in its JSON protocol (QMP). It tells when QEMU has paused a guest, which would otherwise look idle,
 * and how many instructions a counted guest has executed.
 */
import { EventEmitter, once } from "node:events";
import { createInterface } from "node:readline";
import type { Duplex } from "node:stream";
import { z } from "zod";

const Message = z.object({
  event: z.string().optional(),
  id: z.int().optional(),
  return: z.object({ status: z.string(), icount: z.number(), "error-desc": z.string() }).partial().optional(),
  error: z.object({ desc: z.string() }).optional(),
});
type Message = z.infer<typeof Message>;

/** The run states before, during and after a guest's life, and those of one that is being saved or restored. */
const ORDINARY_STATES = ["prelaunch", "running", "shutdown", "inmigrate", "finish-migrate", "postmigrate"];
const PAUSE_EVENTS = ["STOP", "SUSPEND"];
/** The state of a guest that has written to the pvpanic device. */
export const PAUSED_BY_GUEST = "guest-panicked";

export class Monitor {
  readonly #socket: Duplex;
  readonly #pending = new Map<number, (reply: Message) => void>();
  readonly #events = new EventEmitter();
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
        const reply = parse(line);
        const { event = "", id = -1 } = reply;
        this.#events.emit(event);
        if (PAUSE_EVENTS.includes(event)) void checkState();
        this.#pending.get(id)?.(reply);
        this.#pending.delete(id);
      });
    socket.on("close", () => {
      for (const settle of this.#pending.values()) settle({});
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

  /** Resolves at QEMU's next event of that name. */
  async next(event: string): Promise<void> {
    await once(this.#events, event);
  }

  /** Throws a plain `Error` if QEMU refuses the command or has gone. */
  async command(name: string, args?: object): Promise<NonNullable<Message["return"]>> {
    const reply = await this.#send(name, args);
    if (!reply.return) throw new Error(reply.error?.desc ?? "QEMU has ended");
    return reply.return;
  }

  /** Gives nothing in those cases. */
  async #execute(command: string, args?: object): Promise<Message["return"]> {
    return (await this.#send(command, args)).return;
  }

  #send(command: string, args?: object): Promise<Message> {
    const id = this.#nextId++;
    return new Promise((resolve) => {
      this.#pending.set(id, resolve);
      this.#socket.write(
        `${JSON.stringify({ execute: command, arguments: args, id })}\n`,
        (error) => error && resolve({}),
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
