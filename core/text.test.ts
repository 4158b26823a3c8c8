import { expect, test } from "vitest";
import { decodeSource, decodeText } from "./text.ts";

const TEXT = "FROM café\r\nRUN 🙂\r\n";
const utf16 = () => Buffer.from(`\ufeff${TEXT}`, "utf16le");

test.each([
  ["UTF-8", Buffer.from(TEXT)],
  ["UTF-8 with a byte-order mark", Buffer.from(`\ufeff${TEXT}`)],
  ["UTF-16LE", utf16()],
  ["UTF-16BE", utf16().swap16()],
])("%s is read", (_, bytes) => {
  expect(decodeText(bytes)).toBe(TEXT);
  expect(decodeSource(bytes, "Dockerfile")).toBe("FROM café\nRUN 🙂\n");
});

test("another encoding is refused where it would change a value, and not in a comment", () => {
  const read = (text: string, encoding: BufferEncoding) =>
    decodeSource(Buffer.from(text, encoding), "Dockerfile");
  expect(read("# café\nFROM a", "latin1")).toMatch(/\nFROM a$/);
  expect(() => read("# café\nFROM a\nENV A=é", "latin1")).toThrow("Line 3 of Dockerfile is not UTF-8");
  expect(() => read("FROM a", "utf16le")).toThrow("Line 1 of Dockerfile is not UTF-8");
});
