import { expect, test } from "vitest";
import { encodeSegments, PT_LOAD } from "./elf.ts";
import { decodeManifest, encodeManifest, encodePayloadHead, readImageLayout } from "./image.ts";

const manifest = {
  program: "/a",
  args: ["a", "", "x=y"],
  env: { K: "V=é" },
  workdir: "/w",
  uid: 7,
  gid: 8,
  cpus: 1,
  variant: "minimal",
};
const ENCODED =
  "unikiln-manifest=1\0program=/a\0arg=a\0arg=\0arg=x=y\0env=K=V=é\0workdir=/w\0uid=7\0gid=8\0cpus=1\0variant=minimal\0";

/** An ELF header, a payload at 4096 that is loaded at 2 MiB, and two blocks of root filesystem. */
function image() {
  const bytes = Buffer.alloc(16384);
  bytes.write("\x7fELF\x02\x01", "latin1");
  bytes.writeUInt32LE(64, 32);
  bytes.writeUInt16LE(1, 56);
  const sizes = { fileBytes: 12288, memoryBytes: 12288n, alignment: 4096n };
  bytes.set(
    encodeSegments([
      { type: PT_LOAD, flags: 4, offset: 4096, virtualAddress: 0n, physicalAddress: 0x200000n, ...sizes },
    ]),
    64,
  );
  bytes.set(encodePayloadHead(manifest, 8192), 4096);
  return bytes;
}

const layoutOf = (bytes) =>
  readImageLayout(async (offset, length) => bytes.subarray(offset, offset + length));

test("a manifest is written as documented, and read back past keys that are not known", () => {
  expect(Buffer.from(encodeManifest(manifest)).toString()).toBe(ENCODED);
  expect(decodeManifest(Buffer.from(`${ENCODED}later=1\0`))).toEqual(manifest);
});

test("a NUL cannot smuggle an entry into a manifest", () => {
  expect(() => encodeManifest({ ...manifest, args: ["a\0uid=0"] })).toThrow(/NUL/);
});

test("the parts of an image are found", async () => {
  expect(await layoutOf(image())).toEqual({
    manifest,
    root: { offset: 8192, bytes: 8192 },
    notes: { offset: 4096 + 32 + Buffer.byteLength(ENCODED), bytes: 4096 - 32 - Buffer.byteLength(ENCODED) },
    loadedEnd: 0x203000,
  });
});

test.each([
  ["empty", () => Buffer.alloc(0), /not a Unikiln image/],
  ["another ELF file", () => image().with(4096, 0), /not a Unikiln image/],
  ["cut in its payload", () => image().subarray(0, 16383), /cut short/],
  ["cut in its segment table", () => image().subarray(0, 100), /cut short/],
  ["of a later format", () => image().with(4096 + 8, 2), /has format 2/],
  ["with a root beyond its end", () => image().with(4096 + 27, 1), /damaged/],
])("a file that is %s is refused", async (_, make, message) => {
  await expect(layoutOf(make())).rejects.toMatchObject({
    code: "invalid_image",
    message: expect.stringMatching(message),
  });
});
