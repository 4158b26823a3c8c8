/** Every request goes through here, so every failure reaches the caller as a `UnikilnError`, or as its own abort. */
import { API_PREFIX, type Page, Problem } from "../core/api.ts";
import { UnikilnError } from "../core/errors.ts";

export interface CallOptions {
  signal?: AbortSignal;
}

type Query = Record<string, string | number | undefined>;

export interface RequestOptions extends CallOptions {
  query?: Query;
  headers?: Record<string, string>;
  json?: unknown;
  body?: ReadableStream<Uint8Array>;
}

/** The error that a refusal stands for. One that is no problem document came from something in between. */
export function refusal(status: number, body: string): UnikilnError {
  try {
    const { code, detail } = Problem.parse(JSON.parse(body));
    return new UnikilnError(code, detail);
  } catch {
    return new UnikilnError(
      status >= 500 ? "unavailable" : "invalid_request",
      `The server answered ${status}, and not as Unikiln does. Check the address.`,
    );
  }
}

export function isUnavailable(error: unknown): boolean {
  return error instanceof UnikilnError && error.code === "unavailable";
}

/** Waits, or less if the signal aborts. */
export function pause(milliseconds: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const finish = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", finish);
      resolve();
    };
    const timer = setTimeout(finish, signal?.aborted ? 0 : milliseconds);
    signal?.addEventListener("abort", finish);
  });
}

export class Http {
  readonly #base: string;
  readonly headers: Record<string, string>;
  /** The project that lists and new things belong to. */
  project: string | undefined;

  constructor(base: string, token?: string) {
    this.#base = base.replace(/\/+$/, "");
    this.headers = token ? { authorization: `Bearer ${token}` } : {};
  }

  url(path: string, query: Query = {}): string {
    const search = new URLSearchParams();
    for (const [key, value] of Object.entries(query)) if (value !== undefined) search.set(key, String(value));
    return `${this.#base}${API_PREFIX}${path}${search.size > 0 ? `?${search}` : ""}`;
  }

  /** A query, in the chosen project. */
  scoped(query: Query = {}): Query {
    return { project: this.project, ...query };
  }

  unreachable(cause?: unknown): UnikilnError {
    const where = this.#base ? ` at ${this.#base}` : "";
    return new UnikilnError(
      "unavailable",
      `Unikiln does not answer${where}. Check that \`unikiln up\` is running, then try again.`,
      { cause },
    );
  }

  async send(method: string, path: string, options: RequestOptions = {}): Promise<Response> {
    const { json, body, signal } = options;
    const headers = { ...this.headers, ...options.headers };
    if (json !== undefined) headers["content-type"] = "application/json";
    if (body) headers["content-type"] = "application/octet-stream";
    // Node keeps a copy of the whole body unless it knows that no redirect will be followed.
    const streaming = body && { body, duplex: "half", redirect: "error" as const, window: null };
    const init = { method, headers, signal, body: JSON.stringify(json), ...streaming };
    const response = await this.#transport(fetch(this.url(path, options.query), init), signal);
    if (!response.ok) throw refusal(response.status, await this.#transport(response.text(), signal));
    return response;
  }

  async json<Reply>(method: string, path: string, options: RequestOptions = {}): Promise<Reply> {
    const response = await this.send(method, path, options);
    return this.#transport(response.json(), options.signal);
  }

  /** A list that has one page. */
  async items<Item>(path: string, options?: RequestOptions): Promise<Item[]> {
    return (await this.json<Page<Item>>("GET", path, options)).items;
  }

  async #transport<Value>(step: Promise<Value>, signal?: AbortSignal): Promise<Value> {
    try {
      return await step;
    } catch (error) {
      signal?.throwIfAborted();
      throw this.unreachable(error);
    }
  }
}
