import { rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { startChild } from "../../host/child.ts";
import { webDir } from "../../host/paths.ts";
import { requireBuilt } from "../../host/tools.ts";
import type { Home } from "./home.ts";
import { accepts, type Part } from "./supervisor.ts";

const SCRIPT = fileURLToPath(new URL("./web-server.js", import.meta.url));

export function pagesSocket(home: Home): string {
  return home.socketPath("sockets", "web.sock");
}

export function web(home: Home): Part {
  const socket = pagesSocket(home);
  return {
    name: "web",
    async start(logFd) {
      requireBuilt(join(webDir, ".next", "BUILD_ID"), "The build of the pages");
      rmSync(socket, { force: true });
      return startChild([process.execPath, SCRIPT, socket], {
        cwd: webDir,
        stdout: logFd,
        stderr: logFd,
      });
    },
    isReady: () => accepts(socket),
  };
}
