import { mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileError } from "../client/files/file-error.ts";
import { UnikilnError } from "../core/errors.ts";
import { environment } from "../host/environment.ts";
import type { BuildRequest } from "./types.ts";

const HEARTBEAT_MS = 10_000;

/** What every step of one build shares. Its temporary folder is made when first needed. */
export class Workspace {
  readonly log: (line: string) => void;
  readonly signal: AbortSignal;
  readonly untrusted: boolean;
  /** An earlier image at this path is left out of any folder that holds it. */
  readonly output: string;
  private readonly parent: string;
  private folder: string | undefined;
  private files = 0;
  private heartbeat: NodeJS.Timeout | undefined;

  constructor({ log, signal, untrusted, output, scratch }: Partial<BuildRequest> = {}) {
    this.log = (line) => {
      this.heartbeat?.refresh();
      log?.(line);
    };
    this.signal = signal ?? new AbortController().signal;
    this.untrusted = untrusted ?? false;
    this.output = output ?? "";
    // Unlike /tmp, this is not kept in memory.
    this.parent = scratch ?? environment.TMPDIR ?? "/var/tmp";
  }

  /** From now until `remove`, the log gets a line whenever it has been silent for a while. */
  startHeartbeat(): void {
    const started = Date.now();
    const beat = (): void =>
      this.log(`Still building, after ${Math.round((Date.now() - started) / 1000)} s.`);
    this.heartbeat = setInterval(beat, HEARTBEAT_MS).unref();
  }

  /** A path that nothing has yet. */
  newPath(): string {
    try {
      this.folder ??= mkdtempSync(join(this.parent, "unikiln-build-"));
    } catch (error) {
      throw fileError(error, "write", this.parent);
    }
    return join(this.folder, `${this.files++}`);
  }

  throwIfCancelled(): void {
    if (this.signal.aborted) throw new UnikilnError("cancelled", "The build was cancelled.");
  }

  remove(): void {
    clearInterval(this.heartbeat);
    if (this.folder) rmSync(this.folder, { recursive: true, force: true });
  }
}
