/** The pages' process. It listens on the socket that its argument names, so the API stays the only way in. */
import { servePages } from "./pages.ts";

await servePages({ path: process.argv[2] });
