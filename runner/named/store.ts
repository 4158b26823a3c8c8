/**
 * Guests with names. Each has a folder under `$UNIKILN_HOME/guests` that only its owner may enter, which is all that
 * guards its secrets and its socket.
 *
 * There is no daemon. A guest runs for as long as its keeper, the process that started it, holds the lock on that
 * folder. The kernel drops the lock however that process ends, so no file can go on claiming that a guest runs.
 */
import * as fs from "node:fs";
import { join } from "node:path";
import { invalidConfig, UnikilnError } from "../../core/errors.ts";
import { FIRST_EXTRA_FD, runChild } from "../../host/child.ts";
import { unikilnHome } from "../../host/paths.ts";
import { requireTool } from "../../host/tools.ts";
import type { Health } from "../run/health.ts";

export interface GuestState {
  /** A guest is `dead` if its keeper was killed, or the machine went down. */
  phase: "starting" | "running" | "restarting" | "exited" | "dead";
  /** When that phase began, in ISO 8601. */
  since: string;
  /** Of its last life. */
  exitStatus?: number;
  restarts: number;
  health?: Health;
  /** Under `--sleep-after`, whether it waits to be woken. */
  isAsleep?: boolean;
  /** Of its keeper. */
  pid?: number;
}

const NAME = /^[A-Za-z0-9][\w.-]{0,63}$/;
/** Whoever asks whether a guest runs holds the lock for a moment. */
const CLAIM_SECONDS = 2;

function guestsFolder(): string {
  return join(unikilnHome(), "guests");
}

export function guestNames(): string[] {
  if (!fs.existsSync(guestsFolder())) return [];
  return fs
    .readdirSync(guestsFolder())
    .filter((name) => NAME.test(name))
    .sort();
}

export function checkName(name: string): string {
  if (NAME.test(name)) return name;
  throw invalidConfig(`A guest's name is a letter or digit, and then up to 63 of those, '_', '.' and '-'.`);
}

function writeJson(path: string, value: unknown): void {
  fs.writeFileSync(`${path}.new`, `${JSON.stringify(value, null, 2)}\n`, { mode: 0o600, flush: true });
  fs.renameSync(`${path}.new`, path);
}

async function flock(fd: number, ...flags: string[]): Promise<boolean> {
  const { exitCode, stderr } = await runChild([requireTool("flock"), ...flags, `${FIRST_EXTRA_FD}`], {
    extra: [fd],
  });
  if (exitCode === 0 || exitCode === 1) return exitCode === 0;
  throw invalidConfig(`${stderr.trim()}. Set UNIKILN_HOME to a folder on a local disk.`);
}

export class NamedGuest {
  readonly name: string;
  /** Of its folder. The lock is on this, so a keeper that inherits it holds the lock. */
  readonly fd: number;

  constructor(name: string, fd: number) {
    this.name = name;
    this.fd = fd;
  }

  static find(name: string): NamedGuest | undefined {
    try {
      return NAME.test(name) ? new NamedGuest(name, fs.openSync(join(guestsFolder(), name), "r")) : undefined;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
      throw error;
    }
  }

  static open(name: string): NamedGuest {
    const guest = NamedGuest.find(name);
    if (guest) return guest;
    throw new UnikilnError("not_found", `There is no guest named ${name}. \`unikiln ps -a\` lists them.`);
  }

  /** It appears whole, and claimed by this process. `plan` says how to start it. */
  static async create(name: string, plan: unknown): Promise<NamedGuest> {
    fs.mkdirSync(guestsFolder(), { recursive: true, mode: 0o700 });
    const draft = fs.mkdtempSync(join(guestsFolder(), ".new-"));
    try {
      const guest = new NamedGuest(checkName(name), fs.openSync(draft, "r"));
      writeJson(guest.path("plan.json"), plan);
      await guest.claim();
      guest.record({ phase: "starting", since: new Date().toISOString(), restarts: 0 });
      fs.renameSync(draft, join(guestsFolder(), name));
      return guest;
    } catch (error) {
      fs.rmSync(draft, { recursive: true });
      if (!["ENOTEMPTY", "EEXIST"].includes((error as NodeJS.ErrnoException).code ?? "")) throw error;
      const remedy = `Remove it with \`unikiln rm ${name}\`, or choose another name.`;
      throw new UnikilnError("conflict", `There is a guest named ${name} already. ${remedy}`);
    }
  }

  /** Through the descriptor, since a socket's path must be short. */
  path(file: string): string {
    return `/proc/self/fd/${this.fd}/${file}`;
  }

  plan(): unknown {
    return JSON.parse(fs.readFileSync(this.path("plan.json"), "utf8"));
  }

  /** For its keeper. */
  record(state: GuestState): void {
    writeJson(this.path("state.json"), state);
  }

  async state(): Promise<GuestState> {
    const isKept = await this.isKept();
    const state: GuestState = JSON.parse(fs.readFileSync(this.path("state.json"), "utf8"));
    if (isKept || state.phase === "exited") return state;
    return { phase: "dead", since: state.since, restarts: state.restarts };
  }

  /** Whether a keeper holds it, and still does after waiting that long for it to let go. */
  async isKept(waitSeconds = 0): Promise<boolean> {
    const fd = fs.openSync(this.path("."), "r");
    return !(await flock(fd, "--shared", `--wait=${waitSeconds}`).finally(() => fs.closeSync(fd)));
  }

  /** Returns false if it has a keeper already. */
  claim(): Promise<boolean> {
    return flock(this.fd, `--wait=${CLAIM_SECONDS}`);
  }

  /** For whoever has claimed it. Its name is free at once, and its volumes stay. */
  remove(): void {
    // It may have gone while this process waited for the lock, and another may have its name.
    if (fs.fstatSync(this.fd).nlink === 0) return;
    const doomed = fs.mkdtempSync(join(guestsFolder(), ".old-"));
    fs.renameSync(join(guestsFolder(), this.name), doomed);
    fs.rmSync(doomed, { recursive: true });
  }

  close(): void {
    fs.closeSync(this.fd);
  }
}
