// The words of an nftables file, with their lines.

import { quoted, Refusal } from "./report.ts";

export interface Token {
  text: string;
  line: number;
}

const TOKEN = /\\\r?\n|#.*|"[^"\n]*"|[!=<>]=|\$[\w./-]+|[^\s{};,"#()|&^=!<>$\\]+|\n|\S/g;
const MAX_TOKENS = 4_000_000;

export function tokenize(text: string): Token[] {
  const tokens: Token[] = [];
  let line = 1;
  for (const [word] of text.matchAll(TOKEN)) {
    if (!/^(#|\\\r?\n)/.test(word)) tokens.push({ text: word, line });
    if (word.endsWith("\n")) line++;
  }
  return tokens;
}

export function unquoted(word: string): string {
  return word.replace(/^"(.*)"$/, "$1");
}

export class Words {
  #at = 0;
  constructor(readonly tokens: Token[]) {}

  /** Of the word last taken. */
  get line(): number {
    return this.tokens[Math.max(0, this.#at - 1)]?.line ?? 1;
  }

  get isDone(): boolean {
    return this.#at >= this.tokens.length;
  }

  peek(ahead = 0): string {
    return this.tokens[this.#at + ahead]?.text ?? "";
  }

  next(): string {
    const token = this.tokens[this.#at];
    if (!token) throw new Refusal("the statement ends too soon.");
    this.#at++;
    return token.text;
  }

  /** Takes the next word if it is one of these. */
  take(...words: string[]): string | undefined {
    return words.includes(this.peek()) ? this.next() : undefined;
  }

  expect(...words: string[]): string {
    const word = this.next();
    if (words.includes(word)) return word;
    throw new Refusal(`${quoted(word)} stands where ${words.map(quoted).join(" or ")} should.`);
  }

  end(): void {
    if (!this.isDone) throw new Refusal(`${quoted(this.next())} is not expected here.`);
  }

  /** The next word, with those that `-` or `/` joins to it. */
  value(): string {
    let text = unquoted(this.next());
    while (/^[-/]/.test(this.peek()) || (/[-/]$/.test(text) && /^\w/.test(this.peek()))) text += this.next();
    return text;
  }

  /** After an opening brace: all that lies before its closing one. */
  block(): Words {
    const start = this.#at;
    for (let depth = 1; depth > 0; ) {
      if (this.isDone) throw new Refusal("this brace is never closed.", this.tokens[start - 1]?.line);
      const word = this.next();
      depth += Number(word === "{") - Number(word === "}");
    }
    return new Words(this.tokens.slice(start, this.#at - 1));
  }

  /** Splits what is left at these words, where they are outside braces. */
  split(...separators: string[]): Words[] {
    const parts: Words[] = [];
    while (!this.isDone) {
      if (this.take(...separators)) continue;
      const start = this.#at;
      while (!this.isDone && !separators.includes(this.peek())) if (this.next() === "{") this.block();
      parts.push(new Words(this.tokens.slice(start, this.#at)));
    }
    return parts;
  }

  /** What is left, with each `$name` replaced and no line ends. */
  expand(variables: Map<string, Token[]>): Words {
    const tokens: Token[] = [];
    for (const token of this.tokens.slice(this.#at)) {
      const value = token.text.startsWith("$") ? variables.get(token.text.slice(1)) : [token];
      if (!value) throw new Refusal(`${quoted(token.text)} is not defined.`, token.line);
      if (tokens.length + value.length > MAX_TOKENS) throw new Refusal("this is too long.", token.line);
      for (const { text } of value) if (text !== "\n") tokens.push({ text, line: token.line });
    }
    return new Words(tokens);
  }
}
