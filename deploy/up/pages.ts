/** The pages, served by Next.js. */
import { once } from "node:events";
import { createServer, type RequestListener, type Server } from "node:http";
import { createRequire } from "node:module";
import type { ListenOptions } from "node:net";
import { join } from "node:path";
import { rawEnvironment } from "../../host/environment.ts";
import { webDir } from "../../host/paths.ts";
import { requireBuilt } from "../../host/tools.ts";

type Next = (options: { dev: false; dir: string }) => {
  prepare(): Promise<void>;
  getRequestHandler(): RequestListener;
};

/** Runs Next.js in this process. */
export async function servePages(address: ListenOptions): Promise<Server> {
  requireBuilt(join(webDir, ".next", "BUILD_ID"), "The build of the pages");
  Object.assign(rawEnvironment, { NODE_ENV: "production", NEXT_TELEMETRY_DISABLED: "1" });
  // Not an import, because the package's types redefine `process.env` for all the code that is compiled with them.
  const next: Next = createRequire(import.meta.url)("next");
  const app = next({ dev: false, dir: webDir });
  await app.prepare();
  const server = createServer(app.getRequestHandler()).listen(address);
  await once(server, "listening");
  return server;
}
