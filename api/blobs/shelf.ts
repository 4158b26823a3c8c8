import type { Readable } from "node:stream";

export interface StoredBlob {
  sha256: string;
  size: number;
}

/** Where blobs are kept. A blob is on a shelf whole or not at all. */
export interface Shelf {
  /** Does what is slow about storing the file at `path`. No lock is held, so a collection may undo it. */
  prepare(path: string, blob: StoredBlob): Promise<void>;
  /** Once it returns, the bytes are stored for good. It may take the file away. */
  place(path: string, blob: StoredBlob): Promise<void>;
  has(sha256: string): Promise<boolean>;
  /** Both ends of a range are in it. */
  read(sha256: string, range?: { start: number; end: number }): Promise<Readable>;
  remove(sha256: string): Promise<void>;
}
