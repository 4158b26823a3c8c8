/**
 * Firecracker's snapshots, through its API. It writes the guest's memory to the file when it saves, and maps that file
 * privately when it restores. The saved state names the drives by their descriptors, so those may not be renumbered.
 */
import { chownSync, mkdirSync } from "node:fs";
import type { FileHandle } from "node:fs/promises";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { FIRST_EXTRA_FD, runChecked } from "../../host/child.ts";
import { readerOf } from "../../host/read-at.ts";
import { descriptorPath, isRoot, shareBytes, UNALLOCATED_ID } from "../../host/sandbox.ts";
import { requireTool } from "../../host/tools.ts";
import { exists } from "../../host/usage.ts";
import type { Running } from "../hypervisors/hypervisor.ts";
import { outsidePath, SNAPSHOT_FD, type SnapshotDriver } from "./driver.ts";

const API_FOLDER = "/dev/shm/api";
const API_SOCKET = `${API_FOLDER}/socket`;
const [MEMORY, STATE] = [descriptorPath(SNAPSHOT_FD.memory), descriptorPath(SNAPSHOT_FD.state)];

function send(socketPath: string, method: string, path: string, body: object): Promise<void> {
  return new Promise((resolve, reject) => {
    request({ socketPath, method, path, agent: false }, (reply) => {
      if (reply.statusCode === 204) resolve(void reply.resume());
      else text(reply).then((fault) => reject(new Error(fault)), reject);
    })
      .on("error", reject)
      .end(JSON.stringify(body));
  });
}

/** Waits for the API of a Firecracker that has only just been started. */
async function call(running: Running, method: string, path: string, body: object): Promise<void> {
  for (;;) {
    try {
      return await send(outsidePath(running, API_SOCKET), method, path, body);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).syscall !== "connect" || !exists(running.child.pid)) throw error;
      await sleep(1);
    }
  }
}

/** It opens the file anew, as the sandbox's user. So under root the file is that user's meanwhile, for one guest at a time. */
async function whileLent(file: FileHandle, work: () => Promise<void>): Promise<void> {
  if (!isRoot) return work();
  const lock = (flag: string): Promise<string> =>
    runChecked([requireTool("flock"), flag, `${FIRST_EXTRA_FD}`], { extra: [file.fd] });
  await lock("--exclusive");
  try {
    const { uid, gid } = await file.stat();
    await file.chown(UNALLOCATED_ID, gid);
    await work().finally(() => file.chown(uid, gid));
  } finally {
    await lock("--unlock");
  }
}

export const firecrackerSnapshots: SnapshotDriver = async (plan, _launch, { file, state }, own) => {
  const stateFile = own(await shareBytes(state ?? ""));
  await stateFile.chmod(0o666);
  const command = plan.command.flatMap((word) => (word === "--no-api" ? ["--api-sock", API_SOCKET] : word));
  return {
    ...plan,
    // A saved machine brings its own configuration.
    command: state ? command.toSpliced(command.indexOf("--config-file"), 2) : command,
    files: { ...plan.files, [SNAPSHOT_FD.memory]: file, [SNAPSHOT_FD.state]: stateFile },
    async start(running) {
      mkdirSync(outsidePath(running, API_FOLDER));
      if (isRoot) chownSync(outsidePath(running, API_FOLDER), UNALLOCATED_ID, UNALLOCATED_ID);
      if (!state) return;
      const memory = { backend_type: "File", backend_path: MEMORY };
      const body = { snapshot_path: STATE, mem_backend: memory, resume_vm: true };
      await whileLent(file, () => call(running, "PUT", "/snapshot/load", body));
    },
    async save(running) {
      await call(running, "PATCH", "/vm", { state: "Paused" });
      const body = { snapshot_type: "Full", snapshot_path: STATE, mem_file_path: MEMORY };
      await whileLent(file, () => call(running, "PUT", "/snapshot/create", body));
      await running.child.kill();
      // It has written every page, even those that the guest never touched. Not every filesystem has holes.
      await runChecked(["fallocate", "--dig-holes", descriptorPath(FIRST_EXTRA_FD)], {
        extra: [file.fd],
      }).catch(() => {});
      return readerOf(stateFile)(0, (await stateFile.stat()).size);
    },
  };
};
