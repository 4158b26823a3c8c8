// Writes /etc/ld.so.cache, the only way in which glibc's loader learns of the folders in ld.so.conf.
// The format is `struct cache_file_new` in glibc's sysdeps/generic/dl-cache.h.

const MAGIC = "glibc-ld.so.cache1.1";
const HEADER_BYTES = 48;
const ENTRY_BYTES = 24;
const LITTLE_ENDIAN = 2;
const FLAGS_LIBC6_X86_64 = 0x0303;

/** The loader compares runs of digits as numbers, and puts a digit after any other character. */
function sortKey(name: string): string {
  return name.replace(/\d+/g, (digits) => `\uffff${digits.padStart(20, "0")}`);
}

export function encodeLoaderCache(paths: Map<string, string>): Buffer {
  const entries = [...paths].sort(([a], [b]) => (sortKey(a) < sortKey(b) ? 1 : -1));
  const table = Buffer.alloc(HEADER_BYTES + entries.length * ENTRY_BYTES);
  const strings = Buffer.from(entries.map(([name, path]) => `${name}\0${path}\0`).join(""));
  table.write(MAGIC);
  table.writeUInt32LE(entries.length, 20);
  table.writeUInt32LE(strings.length, 24);
  table.writeUInt8(LITTLE_ENDIAN, 28);
  let offset = table.length;
  for (const [index, entry] of entries.entries()) {
    const at = HEADER_BYTES + index * ENTRY_BYTES;
    table.writeUInt32LE(FLAGS_LIBC6_X86_64, at);
    for (const [field, text] of entry.entries()) {
      table.writeUInt32LE(offset, at + 4 + 4 * field);
      offset += Buffer.byteLength(text) + 1;
    }
  }
  return Buffer.concat([table, strings]);
}
