/** The last bytes of an output of any length, in bounded memory. */
export class Tail {
  readonly #maxBytes: number;
  #chunks: Uint8Array[] = [];
  #heldBytes = 0;
  #totalBytes = 0;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  push(chunk: Uint8Array): void {
    // A copy, since a small view would keep the whole of a large buffer alive.
    this.#chunks.push(Buffer.from(chunk));
    this.#heldBytes += chunk.length;
    this.#totalBytes += chunk.length;
    if (this.#heldBytes <= 2 * this.#maxBytes) return;
    this.#chunks = [Buffer.from(this.bytes())];
    this.#heldBytes = this.#maxBytes;
  }

  bytes(): Buffer {
    return Buffer.concat(this.#chunks).subarray(-this.#maxBytes);
  }

  get droppedBytes(): number {
    return Math.max(0, this.#totalBytes - this.#maxBytes);
  }
}
