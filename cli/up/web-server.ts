/** The pages' process. It listens on the socket that its argument names, so the API stays the only way in. */
import { createServer, type RequestListener } from "node:http";
import { createRequire } from "node:module";
import { webDir } from "../../host/paths.ts";

type Next = (options: { dev: false; dir: string }) => {
  prepare(): Promise<void>;
  getRequestHandler(): RequestListener;
};

// Not an import, because the package's types redefine `process.env` for all the code that is compiled with them.
const next: Next = createRequire(import.meta.url)("next");

const app = next({ dev: false, dir: webDir });
await app.prepare();
createServer(app.getRequestHandler()).listen({ path: process.argv[2] });
