/** The whole service. Its parts start in the order in which they need each other, and stop in the reverse. */
import { z } from "zod";
import { requireLoopback, startApi } from "../../api/index.ts";
import { listCatalog } from "../../builder/index.ts";
import { UnikilnError } from "../../core/errors.ts";
import { MAX_IMAGE_BYTES } from "../../core/image.ts";
import { packageVersion } from "../../host/paths.ts";
import { type Address, explainListenError, requireFree } from "./address.ts";
import { Home } from "./home.ts";
import { postgres, postgresConnection } from "./postgres.ts";
import { redis, redisSocket } from "./redis.ts";
import { type Part, type Stoppable, supervise } from "./supervisor.ts";
import { pagesSocket, web } from "./web.ts";
import { worker } from "./workers.ts";

const LEASE_SECONDS = 30;

export interface Service extends Stoppable {
  url: string;
}

function maxUploadBytes(): number {
  const text = process.env.UNIKILN_MAX_UPLOAD_MIB;
  if (!text) return MAX_IMAGE_BYTES;
  const mib = z.int().positive().safeParse(Number(text));
  if (mib.success) return mib.data * 2 ** 20;
  throw new UnikilnError(
    "invalid_config",
    `UNIKILN_MAX_UPLOAD_MIB is "${text}". Set it to a whole number, such as 512.`,
  );
}

/** If it throws, or `signal` aborts first, nothing is left running. */
export async function start(root: string, address: Address, signal: AbortSignal): Promise<Service> {
  requireLoopback(address.host);
  const settings = { version: packageVersion, maxUploadBytes: maxUploadBytes(), leaseSeconds: LEASE_SECONDS };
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
    await startTogether(postgres(home), redis(home), web(home));
    const api = await startApi({
      ...settings,
      ...address,
      catalog,
      postgres: postgresConnection(home),
      redis: redisSocket(home),
      pagesSocket: pagesSocket(home),
      blobFolder: home.path("blobs"),
      logFile: home.newLog("api"),
    }).catch((error) => explainListenError(error, address));
    stages.push([{ stop: api.close }]);
    await startTogether(worker(home, api, "builder"), worker(home, api, "runner"));
    home.announce(`at ${api.url}`);
    return { url: api.url, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
