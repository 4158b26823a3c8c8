/** The routes that a worker calls with its key. Unlike the public client, this needs Node. */
import { createHash } from "node:crypto";
import { openAsBlob } from "node:fs";
import { utimes, writeFile } from "node:fs/promises";
import { UnikilnError } from "../../core/errors.ts";
import {
  CacheOwners,
  Claim,
  type Heartbeat,
  type HeartbeatReply,
  type JobFile,
  NextJob,
  type Report,
  type WorkerProfile,
} from "../../core/jobs.ts";
import { Http } from "../http.ts";

const REQUEST_TIMEOUT_MS = 30_000;

const deadline = (): AbortSignal => AbortSignal.timeout(REQUEST_TIMEOUT_MS);

/** One attempt at one job. Every call fails with `conflict` once the API has taken the job back. */
export class AttemptApi {
  readonly #http: Http;
  readonly #path: string;

  constructor(http: Http, id: string, attempt: number) {
    this.#http = http;
    this.#path = `/worker/jobs/${id}/attempts/${attempt}`;
  }

  heartbeat(beat: Heartbeat, signal = deadline()): Promise<HeartbeatReply> {
    return this.#http.json("POST", `${this.#path}/heartbeat`, { json: beat, signal });
  }

  async report(report: Report): Promise<void> {
    await this.#http.json("POST", `${this.#path}/report`, { json: report, signal: deadline() });
  }

  async sendImage(path: string, signal?: AbortSignal): Promise<void> {
    await this.#http.json("PUT", `${this.#path}/image`, { body: (await openAsBlob(path)).stream(), signal });
  }

  /** The copy is dated by its bytes' first arrival, so that the same input gives the same image. */
  async download(file: JobFile, path: string, signal?: AbortSignal): Promise<void> {
    const http = this.#http;
    const { body } = await http.send("GET", `${this.#path}/files/${file.sha256}`, { signal });
    const hash = createHash("sha256");
    async function* hashed(): AsyncGenerator<Uint8Array> {
      try {
        for await (const chunk of body ?? []) {
          hash.update(chunk);
          yield chunk;
        }
      } catch (error) {
        throw http.unreachable(error);
      }
    }
    await writeFile(path, hashed());
    if (hash.digest("hex") !== file.sha256) {
      throw new UnikilnError("internal", "A stored file is damaged. Upload it again, and make a new build.");
    }
    await utimes(path, new Date(file.storedAt), new Date(file.storedAt));
  }
}

export class WorkerApi {
  readonly #http: Http;

  constructor(url: string, key: string) {
    this.#http = new Http(url, key);
  }

  async announce(profile: WorkerProfile, signal?: AbortSignal): Promise<void> {
    const options = { json: profile, signal: signal ?? deadline() };
    await this.#http.json("PUT", "/worker/profile", options);
  }

  async next(): Promise<NextJob> {
    return NextJob.parse(await this.#http.json("POST", "/worker/next", { signal: deadline() }));
  }

  async claim(id: string): Promise<Claim> {
    return Claim.parse(await this.#http.json("POST", `/worker/jobs/${id}/claim`, { signal: deadline() }));
  }

  /** Those of `owners` whose caches must go. */
  async obsoleteCaches(owners: string[], signal: AbortSignal): Promise<string[]> {
    const options = { json: { owners }, signal: AbortSignal.any([signal, deadline()]) };
    return CacheOwners.parse(await this.#http.json("POST", "/worker/obsolete-caches", options)).owners;
  }

  attempt(id: string, attempt: number): AttemptApi {
    return new AttemptApi(this.#http, id, attempt);
  }
}
