/** The typed client of the public API. It runs in browsers and in Node, so it imports nothing of either. */
import type {
  Build,
  BuildQuery,
  CatalogEntry,
  JobEvent,
  Matrix,
  NewBuild,
  NewRun,
  Page,
  Publication,
  Run,
  RunLimits,
  RunOverrides,
  RunQuery,
  Upload,
} from "../core/api.ts";
import type { Inspection } from "../core/inspection.ts";
import type { PublicationChange } from "../core/publishing.ts";
import type { Result } from "../core/result.ts";
import type { Sbom } from "../core/sbom.ts";
import type { ExportFormat } from "../formats/disk/index.ts";
import { Accounts } from "./accounts.ts";
import { type WatchOptions, watch } from "./events.ts";
import { History } from "./history.ts";
import { type CallOptions, Http } from "./http.ts";
import { Projects } from "./projects.ts";
import { Published } from "./published.ts";
import { type UploadOptions, upload } from "./upload.ts";

export type { CallOptions, UploadOptions, WatchOptions };

const buildPath = (id: string): string => `/builds/${encodeURIComponent(id)}`;
const runPath = (id: string): string => `/runs/${encodeURIComponent(id)}`;

export interface ClientOptions {
  /** In one of the service's own pages, the session's cookie does instead. */
  token?: string;
  /** By default the token's, or the first that its user joined. */
  project?: string;
}

/** A refusal, or a service out of reach, is thrown as a `UnikilnError`. */
export class Client {
  readonly #http: Http;
  readonly accounts: Accounts;
  readonly projects: Projects;
  readonly history: History;
  readonly published: Published;

  /** `url` is the service's origin. In one of its own pages, leave it out. */
  constructor(url = "", { token, project }: ClientOptions = {}) {
    this.#http = new Http(url, token);
    this.#http.project = project;
    this.accounts = new Accounts(this.#http);
    this.projects = new Projects(this.#http);
    this.history = new History(this.#http);
    this.published = new Published(this.#http);
  }

  /** Chooses the project that lists and new things belong to. */
  switchTo(project: string | undefined): void {
    this.#http.project = project;
  }

  listCatalog(options?: CallOptions): Promise<CatalogEntry[]> {
    return this.#http.items("/catalog", options);
  }

  getLimits(options?: CallOptions): Promise<RunLimits> {
    return this.#http.json("GET", "/limits", options);
  }

  /** Streams a file to the service. In Node, `fs.openAsBlob` makes a blob without reading the file. */
  upload(file: Blob, options: UploadOptions): Promise<Upload> {
    return upload(this.#http, file, options);
  }

  createBuild(build: NewBuild, options?: CallOptions): Promise<Build> {
    return this.#http.json("POST", "/builds", { ...options, query: this.#http.scoped(), json: build });
  }

  getBuild(id: string, options?: CallOptions): Promise<Build> {
    return this.#http.json("GET", buildPath(id), options);
  }

  listBuilds(query: Partial<BuildQuery> = {}, options?: CallOptions): Promise<Page<Build>> {
    return this.#http.json("GET", "/builds", { ...options, query: this.#http.scoped(query) });
  }

  cancelBuild(id: string, options?: CallOptions): Promise<Build> {
    return this.#http.json("POST", `${buildPath(id)}/cancel`, options);
  }

  /** Its runs go with it. */
  async deleteBuild(id: string, options?: CallOptions): Promise<void> {
    await this.#http.json("DELETE", buildPath(id), options);
  }

  /** Yields the build at once and after each change, and its whole log. Returns when the build has ended. */
  watchBuild(id: string, options: WatchOptions = {}): AsyncGenerator<JobEvent<Build>, void> {
    return watch(this.#http, `${buildPath(id)}/events`, options);
  }

  /** Null unless the build's input is a Dockerfile by itself. */
  async getDockerfile(buildId: string): Promise<string | null> {
    return (await this.#http.json<{ text: string | null }>("GET", `${buildPath(buildId)}/dockerfile`)).text;
  }

  inspectBuild(buildId: string): Promise<Inspection> {
    return this.#http.json("GET", `${buildPath(buildId)}/inspection`);
  }

  getSbom(buildId: string): Promise<Sbom> {
    return this.#http.json("GET", `${buildPath(buildId)}/sbom`);
  }

  sbomUrl(buildId: string): string {
    return this.#http.url(`${buildPath(buildId)}/sbom`);
  }

  buildLogUrl(buildId: string): string {
    return this.#http.url(`${buildPath(buildId)}/log`);
  }

  diskUrl(buildId: string, format: ExportFormat): string {
    return `${this.#http.url(`${buildPath(buildId)}/disk`)}?format=${format}`;
  }

  createMatrix(buildId: string, settings: RunOverrides): Promise<Page<Run>> {
    return this.#http.json("POST", `${buildPath(buildId)}/matrix`, { json: { settings } });
  }

  getMatrix(id: string): Promise<Matrix> {
    return this.#http.json("GET", `/matrices/${encodeURIComponent(id)}`);
  }

  imageUrl(buildId: string): string {
    return this.#http.url(`${buildPath(buildId)}/image`);
  }

  /** Benchmarks a build. Given a new build in place of an id, the service makes that first. */
  createRun(
    run: NewRun,
    { idempotencyKey, signal }: CallOptions & { idempotencyKey?: string } = {},
  ): Promise<Run> {
    const headers = idempotencyKey ? { "idempotency-key": idempotencyKey } : undefined;
    return this.#http.json("POST", "/runs", { query: this.#http.scoped(), headers, json: run, signal });
  }

  getRun(id: string, options?: CallOptions): Promise<Run> {
    return this.#http.json("GET", runPath(id), options);
  }

  listRuns(query: Partial<RunQuery> = {}, options?: CallOptions): Promise<Page<Run>> {
    return this.#http.json("GET", "/runs", { ...options, query: this.#http.scoped(query) });
  }

  cancelRun(id: string, options?: CallOptions): Promise<Run> {
    return this.#http.json("POST", `${runPath(id)}/cancel`, options);
  }

  async deleteRun(id: string, options?: CallOptions): Promise<void> {
    await this.#http.json("DELETE", runPath(id), options);
  }

  publishRun(id: string, choices: PublicationChange = {}): Promise<Publication> {
    return this.#http.json("PUT", `${runPath(id)}/publication`, { json: choices });
  }

  async unpublishRun(id: string): Promise<void> {
    await this.#http.json("DELETE", `${runPath(id)}/publication`);
  }

  /** Yields the run at once and after each change, its build's log and its own. Returns when it has ended. */
  watchRun(id: string, options: WatchOptions = {}): AsyncGenerator<JobEvent<Run>, void> {
    return watch(this.#http, `${runPath(id)}/events`, options);
  }

  /** The run once it has ended, in whichever way. */
  async waitForRun(id: string, options: WatchOptions = {}): Promise<Run> {
    let run: Run | undefined;
    for await (const { event, data } of this.watchRun(id, options)) if (event === "state") run = data;
    return run ?? this.getRun(id, options);
  }

  /** The whole result, with the evidence behind each sample. */
  getResult(runId: string, options?: CallOptions): Promise<Result> {
    return this.#http.json("GET", `${runPath(runId)}/result`, options);
  }

  resultUrl(runId: string): string {
    return this.#http.url(`${runPath(runId)}/result`);
  }

  samplesUrl(runId: string): string {
    return this.#http.url(`${runPath(runId)}/samples.csv`);
  }

  /** The log of a run and its build, as plain text. */
  logUrl(runId: string): string {
    return this.#http.url(`${runPath(runId)}/log`);
  }
}
