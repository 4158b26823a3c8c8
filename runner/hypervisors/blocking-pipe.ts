/**
 * A pipe for a hypervisor that makes its output non-blocking, and then drops whatever does not fit, as Firecracker does
 * with its serial port.
 *
 * The flag belongs to the open file, which the runner shares. So the runner clears it when the first byte arrives, by
 * when the hypervisor has set it. From then on a slow reader holds the guest up, and nothing is lost. Until then the
 * pipe's 64 KiB must do. A socket would not: it holds only a few hundred writes of one byte.
 */
import { constants, openSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { runChecked } from "../../host/child.ts";

export interface BlockingPipe {
  /** The end to give the hypervisor. */
  fd: number;
  /** All that it writes. The stream ends when it has exited. */
  read(exited: Promise<unknown>): Readable;
  close(): Promise<void>;
}

/** Node has no public way to change the flag. */
interface WithHandle {
  _handle: { setBlocking(isBlocking: boolean): void } | null;
}

/** The end to read, and the end to write. Node makes no pipes but named ones. */
async function openEnds(): Promise<[number, number]> {
  const folder = await mkdtemp(join(tmpdir(), "unikiln-pipe-"));
  try {
    const path = join(folder, "pipe");
    await runChecked(["mkfifo", path]);
    return [openSync(path, constants.O_RDONLY | constants.O_NONBLOCK), openSync(path, constants.O_WRONLY)];
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

export async function openBlockingPipe(): Promise<BlockingPipe> {
  const [readFd, fd] = await openEnds();
  const reader = new Socket({ fd: readFd, readable: true, writable: false });
  const writer = new Socket({ fd, readable: false, writable: true });
  function read(exited: Promise<unknown>): Readable {
    void exited.then(() => writer.destroy());
    // This does not wait for a consumer, who may be slow from the start.
    reader.once("readable", () => (writer as unknown as WithHandle)._handle?.setBlocking(true));
    return reader;
  }
  async function close(): Promise<void> {
    reader.destroy();
    writer.destroy();
  }
  return { fd, read, close };
}
