/** Turns the bytes of a user's file into text. */
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { UnikilnError } from "./errors.ts";

/**
 * The "decode" step of the WHATWG Encoding Standard: UTF-8, unless a byte-order mark says UTF-16.
 * The mark is dropped, and bytes that are not valid become U+FFFD.
 */
export function decodeText(bytes: Uint8Array): string {
  return legacyHookDecode(bytes);
}

/** Refuses text that lost characters when it was decoded, since a value in it would be silently wrong. */
export function requireIntact(text: string, name: string): string {
  const position = text.search(/[\0\ufffd]/);
  if (position < 0) return text;
  const line = text.slice(0, position).split("\n").length;
  throw new UnikilnError(
    "invalid_config",
    `Line ${line} of ${name} is not UTF-8 text. Save the file as UTF-8.`,
  );
}

/** The text of a file whose comments start with `#`, with LF for line ends. Only a comment may hold lost characters. */
export function decodeSource(bytes: Uint8Array, name: string): string {
  const text = decodeText(bytes).replace(/\r\n?/g, "\n");
  requireIntact(text.replace(/^[ \t]*#[^\n\0]*/gm, ""), name);
  return text;
}
