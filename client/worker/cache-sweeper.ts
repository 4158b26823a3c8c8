/**
 * Removes from a builder's cache what users have deleted. The builder asks the API, and is never told, so one that was
 * down at the time of a deletion catches up when it starts.
 */
import { MAX_CACHE_OWNERS } from "../../core/jobs.ts";
import { pause } from "../http.ts";
import type { WorkerApi } from "./api.ts";

const SWEEP_MS = 5000;

/** A cache with a folder for each owner. */
export interface BuildCache {
  cachedOwners(): Promise<string[]>;
  forgetOwner(owner: string): Promise<void>;
}

export class CacheSweeper {
  readonly #api: WorkerApi;
  readonly #cache: BuildCache;
  #inUse: string | undefined;

  constructor(api: WorkerApi, cache: BuildCache) {
    this.#api = api;
    this.#cache = cache;
  }

  /** The owner's folder stays while `build` lasts. A build whose project is deleted takes a moment to stop. */
  async sparing(owner: string | undefined, build: () => Promise<void>): Promise<void> {
    this.#inUse = owner;
    try {
      await build();
    } finally {
      this.#inUse = undefined;
    }
  }

  /** Sweeps at once, and then at intervals until `shutdown` aborts. What fails is tried again by the next sweep. */
  async run(onError: (error: unknown) => void, shutdown: AbortSignal): Promise<void> {
    while (!shutdown.aborted) {
      try {
        await this.#sweep(onError, shutdown);
      } catch (error) {
        if (!shutdown.aborted) onError(error);
      }
      await pause(SWEEP_MS, shutdown);
    }
  }

  async #sweep(onError: (error: unknown) => void, shutdown: AbortSignal): Promise<void> {
    const owners = await this.#cache.cachedOwners();
    for (let start = 0; start < owners.length; start += MAX_CACHE_OWNERS) {
      const obsolete = await this.#api.obsoleteCaches(
        owners.slice(start, start + MAX_CACHE_OWNERS),
        shutdown,
      );
      for (const owner of obsolete) {
        if (owner !== this.#inUse) await this.#cache.forgetOwner(owner).catch(onError);
      }
    }
  }
}
