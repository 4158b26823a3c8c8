/** A private Redis, reached only by a socket. It saves nothing: the API offers again whatever it loses. */
import { startChild } from "../../host/child.ts";
import { requireTool } from "../../host/tools.ts";
import type { Home } from "./home.ts";
import { accepts, type Part } from "./supervisor.ts";

const SOCKET = "redis.sock";
const SETTINGS = { port: "0", unixsocket: SOCKET, save: "", "maxmemory-policy": "noeviction" };

export function redisSocket(home: Home): string {
  return home.socketPath("sockets", SOCKET);
}

export function redis(home: Home): Part {
  const settings = Object.entries(SETTINGS).flatMap(([name, value]) => [`--${name}`, value]);
  return {
    name: "redis",
    start: async (logFd) =>
      startChild([requireTool("redis-server"), ...settings], {
        cwd: home.path("sockets"),
        stdout: logFd,
        stderr: logFd,
      }),
    isReady: () => accepts(redisSocket(home)),
  };
}
