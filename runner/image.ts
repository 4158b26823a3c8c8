/** An image, held open so that every boot of a run gets the same bytes. */
import { type FileHandle, stat } from "node:fs/promises";
import { UnikilnError } from "../core/errors.ts";
import { type ImageLayout, readImageLayout, roundUp } from "../core/image.ts";
import { readerOf } from "../host/read-at.ts";
import { shareFile } from "../host/sandbox.ts";
import { type Accelerator, type Machine, MIB } from "./machine.ts";

export interface Image extends ImageLayout {
  file: FileHandle;
  bytes: number;
}

const WORKING_MEMORY_MIB = 512;

async function openFile(path: string): Promise<FileHandle> {
  const unreadable = (why: string): UnikilnError =>
    new UnikilnError("invalid_image", `The image ${path} ${why}. Make one with \`unikiln build\`.`);
  const explain = (error: NodeJS.ErrnoException): never => {
    throw unreadable(error.code === "ENOENT" ? "does not exist" : `cannot be read (${error.code})`);
  };
  if (!(await stat(path).catch(explain)).isFile()) throw unreadable("is not a file");
  return shareFile(path).catch(explain);
}

export async function withImage<T>(path: string, work: (image: Image) => Promise<T>): Promise<T> {
  const file = await openFile(path);
  try {
    return await work({ ...(await readImageLayout(readerOf(file))), file, bytes: (await file.stat()).size });
  } finally {
    await file.close();
  }
}

/** Whether the file is a whole image, and so needs no build. */
export function isImage(path: string): Promise<boolean> {
  return withImage(path, async () => true).catch((error: unknown) =>
    error instanceof UnikilnError && error.code === "invalid_image" ? false : Promise.reject(error),
  );
}

/** The default memory allows for a large image, whose pages stay in the unikernel's memory once they are used. */
export function machineFor(image: Image, accelerator: Accelerator, memoryMib?: number): Machine {
  const imageMib = (image.loadedEnd + (image.manifest.unpackedBytes ?? 0)) / MIB;
  return {
    accelerator,
    cpus: image.manifest.cpus,
    memoryMib: memoryMib ?? WORKING_MEMORY_MIB + roundUp(Math.max(0, imageMib - 64), 64),
    networked: image.manifest.variant !== "minimal",
    ...(image.manifest.variant === "router" ? { routed: true } : { disk: image.root }),
  };
}
