/**
 * A snapshot's file, as docs/image-format.md gives it: the guest's memory, the image's root filesystem, the hypervisor's
 * state, a header in JSON, and a trailer. The memory comes first because hypervisors map it from a file's start.
 */
import { createHash } from "node:crypto";
import { type FileHandle, open, stat } from "node:fs/promises";
import { z } from "zod";
import { UnikilnError } from "../../core/errors.ts";
import { HypervisorName } from "../../core/hypervisors.ts";
import { Manifest } from "../../core/image.ts";
import { isSnapshotHead, SNAPSHOT_MARK } from "../../core/snapshot.ts";
import { readerOf } from "../../host/read-at.ts";
import { Report } from "../guest/records.ts";
import type { Image } from "../image.ts";
import { MIB } from "../machine.ts";
import { residentEnd } from "../targets/paged-root.ts";
import { Host } from "./fit.ts";
import type { Saved } from "./resumable.ts";
import { SavedVolume } from "./volumes.ts";

/** Raised whenever the runner gives a guest other devices than before. */
const FORMAT = 1;
/** The lengths of the state and of the header, the format, and a digest of the state and the header. */
const TRAILER_BYTES = 3 * 4 + 32;
const MAX_TAIL_BYTES = 64 * MIB;

const Header = z.object({
  hypervisor: HypervisorName,
  host: Host,
  memoryMib: z.int().positive(),
  manifest: Manifest,
  /** The variables that were given at boot, for `exec`, and to keep them out of logs. */
  env: z.record(z.string(), z.string()),
  /** Where the kernel ended in memory, which decided whether it has an agent. */
  loadedEnd: z.int().min(0),
  rootBytes: z.int().min(0),
  volumes: z.array(SavedVolume),
  console: z.object({ guestBootMs: z.number(), reports: z.array(Report), unfinished: z.base64() }),
});

/** What a snapshot says of the machine that its guest needs. */
export type Needs = Pick<z.infer<typeof Header>, "hypervisor" | "host" | "memoryMib" | "volumes" | "env">;

export interface Snapshot extends Needs {
  /** Its `file` is the snapshot's own. */
  image: Image;
  saved: Saved;
}

function digestOf(bytes: Uint8Array): Buffer {
  return createHash("sha256").update(bytes).digest();
}

/** Copies a part of one file into another, which must have only holes or nothing there. Zeros stay holes. */
async function copySparsely(
  from: FileHandle,
  { offset, bytes }: Image["root"],
  to: FileHandle,
  at: number,
): Promise<void> {
  const [piece, zeros] = [Buffer.allocUnsafe(MIB), Buffer.alloc(MIB)];
  for (let done = 0; done < bytes; ) {
    const { bytesRead } = await from.read(piece, 0, Math.min(MIB, bytes - done), offset + done);
    if (bytesRead === 0) throw new UnikilnError("conflict", "A file was cut short while it was being read.");
    const isEmpty = piece.compare(zeros, 0, bytesRead, 0, bytesRead) === 0;
    if (!isEmpty) await writeAt(to, piece.subarray(0, bytesRead), at + done);
    done += bytesRead;
  }
}

async function writeAt(file: FileHandle, bytes: Uint8Array, at: number): Promise<void> {
  for (let done = 0; done < bytes.length; )
    done += (await file.write(bytes, done, bytes.length - done, at + done)).bytesWritten;
}

/** Adds everything else to a file that holds a saved guest's memory. */
export async function completeSnapshot(file: FileHandle, snapshot: Snapshot): Promise<void> {
  const { image, saved, ...needs } = snapshot;
  const { manifest, root } = image;
  const console = { ...saved.console, unfinished: saved.console.unfinished.toString("base64") };
  const sizes = { loadedEnd: residentEnd(image), rootBytes: root.bytes };
  const header = Buffer.from(JSON.stringify({ ...needs, manifest, ...sizes, console }));
  const tail = Buffer.concat([saved.state, header]);
  const lengths = Buffer.from(Uint32Array.of(saved.state.length, header.length, FORMAT).buffer);
  const memoryBytes = needs.memoryMib * MIB;
  await file.truncate(memoryBytes);
  await copySparsely(image.file, root, file, memoryBytes);
  await writeAt(file, Buffer.concat([tail, lengths, digestOf(tail)]), memoryBytes + root.bytes);
  await file.sync();
}

async function readSnapshot(path: string, file: FileHandle): Promise<Snapshot> {
  const refuse = (why: string): never => {
    throw new UnikilnError(
      "invalid_image",
      `The snapshot ${path} ${why}. Take a new one with \`unikiln snapshot\`.`,
    );
  };
  const damaged = (): never => refuse("is damaged or cut short");
  const [read, { size }] = [readerOf(file), await file.stat()];
  if (size < TRAILER_BYTES) damaged();
  const trailer = Buffer.from(await read(size - TRAILER_BYTES, TRAILER_BYTES));
  const [stateBytes, tailBytes] = [
    trailer.readUInt32LE(0),
    trailer.readUInt32LE(0) + trailer.readUInt32LE(4),
  ];
  const tailStart = size - TRAILER_BYTES - tailBytes;
  if (tailStart < 0 || tailBytes > MAX_TAIL_BYTES) damaged();
  const tail = Buffer.from(await read(tailStart, tailBytes));
  if (!digestOf(tail).equals(trailer.subarray(12))) damaged();
  if (trailer.readUInt32LE(8) !== FORMAT) refuse("is from another version of Unikiln");

  const header = Header.safeParse(JSON.parse(tail.toString("utf8", stateBytes))).data ?? damaged();
  const { manifest, loadedEnd, rootBytes, console, ...needs } = header;
  const root = { offset: needs.memoryMib * MIB, bytes: rootBytes };
  if (root.offset + root.bytes !== tailStart) damaged();
  return {
    ...needs,
    image: { file, bytes: size, manifest, loadedEnd, root },
    saved: {
      state: tail.subarray(0, stateBytes),
      console: { ...console, unfinished: Buffer.from(console.unfinished, "base64") },
    },
  };
}

export async function isSnapshot(path: string): Promise<boolean> {
  // Opening a named pipe would wait for a writer.
  const isFile = (await stat(path).catch(() => undefined))?.isFile();
  const file = isFile ? await open(path).catch(() => undefined) : undefined;
  if (!file) return false;
  return isSnapshotHead(await readerOf(file)(0, SNAPSHOT_MARK.length).finally(() => file.close()));
}

/** The file is open only for reading, so no guest can change it. */
export async function withSnapshot<T>(path: string, work: (snapshot: Snapshot) => Promise<T>): Promise<T> {
  const file = await open(path);
  try {
    return await work(await readSnapshot(path, file));
  } finally {
    await file.close();
  }
}
