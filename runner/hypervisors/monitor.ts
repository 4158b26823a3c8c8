/** QEMU's monitor, in its JSON protocol (QMP). It tells when QEMU has paused a guest, which would otherwise look idle. */
import { createInterface } from "node:readline";
import type { Duplex } from "node:stream";
import { z } from "zod";

const Message = z.object({
  event: z.string().optional(),
  return: z.object({ status: z.string().optional() }).optional(),
});

/** The run states before and after a guest's life, and the one during it. Nothing here resumes a guest from any other. */
const ORDINARY_STATES = ["prelaunch", "running", "shutdown"];
const PAUSE_EVENTS = ["STOP", "SUSPEND"];

export class Monitor {
  readonly #socket: Duplex;

  /** `onPause` is given QEMU's name for the state, such as `internal-error`. */
  constructor(socket: Duplex, onPause: (state: string) => void) {
    this.#socket = socket;
    createInterface({ input: socket })
      // A QEMU that is killed may reset the socket. Its exit is reported elsewhere.
      .on("error", () => {})
      .on("line", (line) => {
        const { event = "", return: { status = "running" } = {} } = parse(line);
        if (PAUSE_EVENTS.includes(event)) this.#execute("query-status");
        if (!ORDINARY_STATES.includes(status)) onPause(status);
      });
    // Events begin only after the first command, and the guest may have been paused by then.
    this.#execute("qmp_capabilities");
    this.#execute("query-status");
  }

  pressPowerButton(): void {
    this.#execute("system_powerdown");
  }

  #execute(command: string): void {
    this.#socket.write(`${JSON.stringify({ execute: command })}\n`);
  }
}

/** The last line of a QEMU that was killed may be cut short. */
function parse(line: string): z.infer<typeof Message> {
  try {
    return Message.parse(JSON.parse(line));
  } catch {
    return {};
  }
}
