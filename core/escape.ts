/**
 * Names, logs and console output are users' text, and must stay text wherever they are written. There is one function
 * here for each destination. Pages need none, since React escapes what it draws.
 */

/** Control characters but tab and newline, and the marks that reorder text. */
const UNPRINTABLE = /(?![\t\n])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

const hex = (character: string, digits: number): string =>
  character.charCodeAt(0).toString(16).padStart(digits, "0");

/** Spells out what a terminal would obey, as `\x1b` or `\u202e`. */
export function escapeTerminal(text: string): string {
  return text
    .replaceAll("\r\n", "\n")
    .replace(UNPRINTABLE, (it) => (it < "\u0100" ? `\\x${hex(it, 2)}` : `\\u${hex(it, 4)}`));
}

/** Indented JSON that is safe on a terminal: `JSON.stringify` alone lets some control characters through. */
export function jsonText(value: unknown): string {
  return JSON.stringify(value, null, 2).replace(UNPRINTABLE, (it) => `\\u${hex(it, 4)}`);
}

/** One line of Markdown, in which nothing is markup, a link, a mention or a table's border. */
export function escapeMarkdown(text: string): string {
  return (
    escapeTerminal(text)
      .replace(/\s+/g, " ")
      .replace(/[\\`*_[\]<>|~&!$]/g, "\\$&")
      // A backslash does not stop GitHub from linking these. An invisible word joiner does.
      .replace(/[@#]|:(?=\/\/)|(?<=www)(?=\.)/gi, "$&\u2060")
  );
}

/** A Markdown code block, with a fence that is longer than any inside it. */
export function markdownBlock(text: string): string {
  const fence = "`".repeat(Math.max(2, ...(text.match(/`+/g) ?? []).map((run) => run.length)) + 1);
  return `${fence}text\n${escapeTerminal(text).trimEnd()}\n${fence}`;
}

/** For an element's content or a quoted attribute, in XML, SVG or HTML. */
export function escapeXml(text: string): string {
  return escapeTerminal(text)
    .replace(/[\ufffe\uffff\p{Surrogate}]/gu, "\ufffd")
    .replace(/[<>&"']/g, (it) => `&#${it.charCodeAt(0)};`);
}

/** The message of a GitHub Actions workflow command, such as `::warning::MESSAGE`. */
export function escapeWorkflowMessage(text: string): string {
  return text.replace(/[%\r\n]/g, encodeURIComponent);
}

/** Bytes as a Lua string with its quotes. All but letters and digits are escaped. */
export function luaString(bytes: Uint8Array): string {
  const escaped = (byte: number): string => {
    const character = String.fromCharCode(byte);
    return /\w/.test(character) ? character : `\\${String(byte).padStart(3, "0")}`;
  };
  return `"${Array.from(bytes, escaped).join("")}"`;
}

/**
 * Options for csv-stringify. A cell that begins like a formula gets a quote before it, and no space or control
 * character can hide the formula from that check.
 */
export const CSV_ESCAPING = {
  escape_formulas: true,
  cast: { string: (text: string): string => text.replace(/\p{Cc}/gu, "\ufffd").trimStart() },
};
