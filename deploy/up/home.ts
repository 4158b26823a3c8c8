/** The service's folder. One `up` holds it at a time, by a lock that the kernel drops however that process ends. */
import { randomBytes } from "node:crypto";
import { closeSync, existsSync, mkdirSync, openSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { UnikilnError } from "../../core/errors.ts";
import { FIRST_EXTRA_FD, runChild } from "../../host/child.ts";
import { requireTool } from "../../host/tools.ts";

/** Each is closed to other users, which is all that guards the sockets inside. */
const FOLDERS = ["blobs", "logs", "postgres", "scratch", "sockets"];

/** Locks an open file. The lock lasts while any process has a copy of the descriptor. */
export async function lock(fd: number, waitSeconds: number, signal?: AbortSignal): Promise<boolean> {
  const command = [requireTool("flock"), "--wait", String(waitSeconds), String(FIRST_EXTRA_FD)];
  const { exitCode, stderr } = await runChild(command, { extra: [fd], signal });
  if (exitCode === 0 || exitCode === 1) return exitCode === 0;
  throw new UnikilnError("invalid_config", `${stderr.trim()}. Set UNIKILN_HOME to a folder on a local disk.`);
}

export class Home {
  readonly #root: string;
  readonly #rootFd: number;
  readonly #lockFd: number;

  private constructor(root: string) {
    this.#root = root;
    try {
      for (const name of FOLDERS) mkdirSync(this.path(name), { recursive: true, mode: 0o700 });
      this.#lockFd = openSync(this.path("lock"), "a");
      this.#rootFd = openSync(root, "r");
    } catch (error) {
      throw new UnikilnError(
        "invalid_config",
        `The service cannot keep its data in ${root} (${(error as Error).message}). ` +
          "Set UNIKILN_HOME to a folder that you may write to.",
      );
    }
  }

  static async open(root: string): Promise<Home> {
    const home = new Home(root);
    if (!(await lock(home.#lockFd, 0))) {
      const holder = readFileSync(home.path("lock"), "utf8").trim();
      home.close();
      throw new UnikilnError(
        "conflict",
        `Unikiln is already running on ${root} (${holder}). Use that one, stop it, or set UNIKILN_HOME to another folder.`,
      );
    }
    home.announce("still starting");
    return home;
  }

  /** Leaves word for a second `up`. */
  announce(status: string): void {
    writeFileSync(this.path("lock"), `process ${process.pid}, ${status}\n`);
  }

  path(...parts: string[]): string {
    return join(this.#root, ...parts);
  }

  /** A socket's address holds 107 bytes, and some libraries read it as a URL. This name is short and plain. */
  socketPath(...parts: string[]): string {
    const plain = /^[\w./-]{1,70}$/.test(this.#root);
    return join(plain ? this.#root : `/proc/${process.pid}/fd/${this.#rootFd}`, ...parts);
  }

  /** Made at the first start. Without it, a copy of the database gives up no secret and forges no session. */
  serviceKey(): string {
    const path = this.path("key");
    if (!existsSync(path)) {
      writeFileSync(`${path}.new`, randomBytes(32).toString("hex"), { mode: 0o600, flush: true });
      renameSync(`${path}.new`, path);
    }
    const key = readFileSync(path, "utf8").trim();
    if (key.length >= 32) return key;
    throw new UnikilnError(
      "invalid_config",
      `${path} is damaged. Restore it, or delete it and set every secret again.`,
    );
  }

  /** The path of a new log. The one before it is kept, and no more. */
  newLog(name: string): string {
    const path = this.path("logs", `${name}.log`);
    if (existsSync(path)) renameSync(path, `${path}.1`);
    return path;
  }

  close(): void {
    closeSync(this.#rootFd);
    closeSync(this.#lockFd);
  }
}
