/** The whole service. Its parts start in the order in which they need each other, and stop in the reverse. */
import { rm } from "node:fs/promises";
import { withDatabase } from "../../api/admin.ts";
import { startApi } from "../../api/index.ts";
import { setDraining } from "../../api/store/queue.ts";
import { listCatalog } from "../../builder/index.ts";
import { environment } from "../../host/environment.ts";
import { type Address, explainListenError, requireFree } from "./address.ts";
import { refuseExternal } from "./external.ts";
import { Home } from "./home.ts";
import { postgres, postgresConnection } from "./postgres.ts";
import { redis, redisSocket } from "./redis.ts";
import { readSettings } from "./settings.ts";
import { type Part, type Stoppable, supervise } from "./supervisor.ts";
import { pagesSocket, web } from "./web.ts";
import { worker } from "./workers.ts";

export interface Service extends Stoppable {
  url: string;
  /** The one-time link that makes its user the admin, until someone has. */
  claimUrl: string | undefined;
}

/** If it throws, or `signal` aborts first, nothing is left running. */
export async function start(root: string, address: Address, signal: AbortSignal): Promise<Service> {
  refuseExternal();
  const settings = readSettings();
  const home = await Home.open(root);

  const stages: Stoppable[][] = [[{ stop: async () => home.close() }]];
  async function stop(): Promise<void> {
    for (const stage of stages.splice(0).reverse()) await Promise.all(stage.map((part) => part.stop()));
  }
  async function startTogether(...parts: Part[]): Promise<void> {
    const outcomes = await Promise.allSettled(parts.map((part) => supervise(home, part, signal)));
    stages.push(outcomes.flatMap((outcome) => (outcome.status === "fulfilled" ? [outcome.value] : [])));
    for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
  }

  try {
    await requireFree(address);
    const catalog = await listCatalog();
    const pagesUrl = environment.UNIKILN_PAGES_URL;
    await startTogether(postgres(home), redis(home), ...(pagesUrl ? [] : [web(home)]));
    // No other process can be receiving these.
    await rm(home.path("blobs", "incoming"), { recursive: true, force: true });
    let started = false;
    const api = await startApi({
      ...settings,
      ...address,
      catalog,
      isStarting: () => !started,
      postgres: postgresConnection(home),
      redis: redisSocket(home),
      pages: pagesUrl ?? pagesSocket(home),
      serviceKey: home.serviceKey(),
      blobFolder: home.path("blobs"),
      logFile: home.newLog("api"),
    }).catch((error) => explainListenError(error, address));
    stages.push([{ stop: api.close }]);
    await withDatabase(postgresConnection(home), (db) => setDraining(db, false));
    await startTogether(worker(home, api, "builder"), worker(home, api, "runner"));
    const url = settings.publicUrl ?? api.url;
    const claimPath = await api.claimPath();
    home.announce(`at ${url}`);
    started = true;
    return { url, claimUrl: claimPath && `${url}${claimPath}`, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
