/** Tells the user what their guest was refused, and which flag would allow it. The program sees only an error. */
import { runChild } from "../../host/child.ts";
import type { Namespace } from "../../host/namespace.ts";
import { requireTool } from "../../host/tools.ts";
import type { Service } from "../companions/service.ts";
import { NETWORK } from "../machine.ts";

/** Docker's name for the machine that a container runs on. */
export const HOST_NAME = "host.docker.internal";
/** The nftables set in which the namespace's rules keep each address and port that they refuse. */
export const [TABLE, REFUSED_SET] = ["run", "refused"];

const MAX_NOTES = 5;
/** nftables announces no change to a set, so it is read again after ever longer pauses. */
const PAUSE_MS = { first: 1000, longest: 30_000 };
const NO_WAY_OUT = "but the guest has no way out. Run it with --egress.";

export class Refusals {
  readonly #onNote: (sentence: string) => void;
  readonly #said = new Set<string>();
  #namespace: Namespace | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(onNote: (sentence: string) => void) {
    this.#onNote = onNote;
  }

  /** For connections and datagrams. */
  watch(namespace: Namespace, pauseMs = PAUSE_MS.first): void {
    this.#namespace = namespace;
    this.#timer = setTimeout(() => {
      this.watch(namespace, Math.min(2 * pauseMs, PAUSE_MS.longest));
      void this.#read();
    }, pauseMs);
  }

  /** For lookups. Gives that dnsmasq, made to say what it is asked. */
  overhear(dnsmasq: Service): Service {
    const onLine = (line: string): void => {
      const [, name] = /config (\S+) is NXDOMAIN/.exec(line) ?? [];
      if (name && !/(\.arpa|^[\d.]+)$|:/.test(name))
        this.#say(`The program looked up ${name}, ${NO_WAY_OUT}`);
    };
    return { ...dnsmasq, command: [...dnsmasq.command, "--log-queries"], onLine };
  }

  async close(): Promise<void> {
    clearTimeout(this.#timer);
    await this.#read();
  }

  async #read(): Promise<void> {
    if (!this.#namespace || this.#said.size >= MAX_NOTES) return;
    const list = [requireTool("nft"), "--numeric", "list", "set", "ip", TABLE, REFUSED_SET];
    const { stdout } = await runChild(this.#namespace.enter(list));
    for (const [, address, port] of stdout.matchAll(/([\d.]+) \. (\d+)/g)) {
      this.#say(
        address === NETWORK.host
          ? `The program tried port ${port} of ${HOST_NAME}, which is closed to it. Run it with --host-port ${port}.`
          : `The program tried to reach ${address}:${port}, ${NO_WAY_OUT}`,
      );
    }
  }

  #say(sentence: string): void {
    if (this.#said.size >= MAX_NOTES || this.#said.has(sentence)) return;
    this.#said.add(sentence);
    this.#onNote(sentence);
  }
}
