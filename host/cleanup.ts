/** For what would outlive this process, such as a Xen domain. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Command } from "./child.ts";

/** Runs `command` on `close`, or else when this process ends, even by SIGKILL: either closes the pipe that it waits on. */
export function deferCommand(command: Command): { close(): Promise<void> } {
  const waiting = spawn("/bin/sh", ["-c", 'read -r _; exec "$@"', "sh", ...command], {
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  const exited = once(waiting, "exit");
  return {
    async close() {
      waiting.stdin.destroy();
      await exited;
    },
  };
}
