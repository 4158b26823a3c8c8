import { UnikilnError } from "../../core/errors.ts";

export const MAX_UNPACKED_BYTES = 4 * 2 ** 30;
export const MAX_ENTRIES = 500_000;
/** Long names and link targets are held in memory. */
const MAX_NAME_BYTES = 128 * 2 ** 20;

/** What one input may unpack to, across all its layers. */
export class Budget {
  readonly label: string;
  private bytes = 0;
  private entries = 0;
  private nameBytes = 0;

  constructor(label: string) {
    this.label = label;
  }

  /** Refuses a size that an archive declares, before any of it is unpacked. */
  foresee(bytes: number): void {
    if (this.bytes + bytes > MAX_UNPACKED_BYTES) throw this.excess("4 GiB");
  }

  spend(bytes: number): void {
    this.foresee(bytes);
    this.bytes += bytes;
  }

  count(entries: number, nameBytes: number): void {
    this.entries += entries;
    this.nameBytes += nameBytes;
    if (this.entries > MAX_ENTRIES) throw this.excess("500,000 files");
    if (this.nameBytes > MAX_NAME_BYTES) throw this.excess("128 MiB of names");
  }

  private excess(limit: string): UnikilnError {
    return new UnikilnError(
      "too_large",
      `${this.label} unpacks to over the limit of ${limit}. Leave out what the build does not need.`,
    );
  }
}
