/**
 * QEMU's snapshots. The guest's memory is a mapping of the file, so nothing is copied either way. The rest is a
 * migration that leaves shared memory out (`x-ignore-shared`), which comes to about 100 kB.
 */
import { once } from "node:events";
import { createServer, type Socket } from "node:net";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { UnikilnError } from "../../core/errors.ts";
import { borrowFilesPath } from "../../host/paths.ts";
import { descriptorPath, isRoot, shareFile } from "../../host/sandbox.ts";
import { requireBuilt } from "../../host/tools.ts";
import { FD, type Running } from "../hypervisors/hypervisor.ts";
import type { Monitor } from "../hypervisors/monitor.ts";
import { outsidePath, SNAPSHOT_FD, type SnapshotDriver } from "./driver.ts";

const STATE_SOCKET = "/dev/shm/state";
const POLL_MS = 2;

async function leaveMemoryOut({ monitor }: Running): Promise<Monitor> {
  if (!monitor) throw new UnikilnError("internal", "This QEMU has no monitor.");
  const capabilities = [{ capability: "x-ignore-shared", state: true }];
  await monitor.command("migrate-set-capabilities", { capabilities });
  return monitor;
}

async function restore(running: Running, state: Uint8Array): Promise<void> {
  running.child.pipe(SNAPSHOT_FD.state).end(state);
  const monitor = await leaveMemoryOut(running);
  // The guest was running when it was saved, so QEMU resumes it unasked.
  await Promise.all([
    monitor.next("RESUME"),
    monitor.command("migrate-incoming", { uri: `fd:${SNAPSHOT_FD.state}` }),
  ]);
}

async function awaitMigration(monitor: Monitor): Promise<void> {
  for (;;) {
    const { status, "error-desc": cause } = await monitor.command("query-migrate");
    if (status === "completed") return;
    if (status === "failed" || status === "cancelled") throw new Error(cause ?? `the migration ${status}`);
    await sleep(POLL_MS);
  }
}

/** QEMU sends a migration only to a descriptor that came over its monitor, or to an address. */
async function save(running: Running): Promise<Uint8Array> {
  const monitor = await leaveMemoryOut(running);
  const server = createServer();
  try {
    await once(server.listen({ path: outsidePath(running, STATE_SOCKET), writableAll: isRoot }), "listening");
    const received = once(server, "connection").then(([socket]) => buffer(socket as Socket));
    const sent = monitor
      .command("migrate", { uri: `unix:${STATE_SOCKET}` })
      .then(() => awaitMigration(monitor));
    return (await Promise.all([received, sent]))[0];
  } finally {
    server.close();
  }
}

export const qemuSnapshots: SnapshotDriver = async (plan, { machine }, { file, isWritable, state }, own) => {
  const library = own(await shareFile(requireBuilt(borrowFilesPath, "The library for snapshots")));
  const backend = [
    "memory-backend-file,id=memory",
    `size=${machine.memoryMib}M`,
    `mem-path=${descriptorPath(SNAPSHOT_FD.memory)}`,
    `share=${isWritable ? "on" : "off"}`,
  ];
  return {
    ...plan,
    command: [
      "/usr/bin/env",
      `LD_PRELOAD=${descriptorPath(SNAPSHOT_FD.library)}`,
      `UNIKILN_BORROWED_FDS=,${FD.disk},${SNAPSHOT_FD.memory},`,
      // Under KVM, QEMU will not save a processor that has features which it cannot migrate.
      ...plan.command.map((word) => word.replace(/^host,migratable=off/, "host,migratable=on")),
      ...["-object", backend.join(","), "-machine", "memory-backend=memory"],
      ...(state ? ["-incoming", "defer"] : []),
    ],
    files: { ...plan.files, [SNAPSHOT_FD.memory]: file, [SNAPSHOT_FD.library]: library },
    sockets: [...(plan.sockets ?? []), ...(state ? [SNAPSHOT_FD.state] : [])],
    start: async (running) => state && restore(running, state),
    save,
  };
};
